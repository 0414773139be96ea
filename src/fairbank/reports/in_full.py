"""flagged.html: each flagged question's curves beside its text, options and key, as in the MRCP study's Table 2."""

import pandas as pd

from fairbank.core.frames import ITEM_KEY, row_of
from fairbank.reports.board.conclusion import FirstPage
from fairbank.reports.saved import SavedAudit


def in_full_context(audit: SavedAudit, summary: FirstPage) -> dict[str, object]:
    """A question is shown as it was set in the sitting of its first curves."""
    results, flags = audit.reported, summary.flags
    uses = pd.DataFrame([(tests[0]["sitting"], item) for item, tests in flags.described.items()], columns=ITEM_KEY)
    shown = audit.questions(results.items.iloc[row_of(uses, results.items, ITEM_KEY)])
    return {"flags": flags, "questions": dict(zip(flags.described, shown, strict=True))}
