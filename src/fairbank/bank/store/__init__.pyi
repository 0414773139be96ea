from .connections import serving as serving
from .opening import NoAuditError as NoAuditError
from .opening import check_bank as check_bank
from .opening import open_bank as open_bank
from .transaction import Transaction as Transaction
