from .arrivals import identify as identify
from .drafts import check_draft as check_draft
from .drift import drift_within as drift_within
from .recording import check_arrivals as check_arrivals
from .recording import forget as forget
from .recording import forget_contrast as forget_contrast
from .recording import record_audit as record_audit
from .store import check_bank as check_bank
