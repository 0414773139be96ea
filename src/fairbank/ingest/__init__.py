"""From a folder of exam files to a validated, scored Sitting.

folders -> formats (to a TextTable) -> layouts (to a ResponseMatrix) -> cohort -> groups, marking -> blanks

`reading` runs those steps, and `totals` checks the result against the files' own. What is neither declared nor
unambiguous is refused: guessing is for `fairbank.draft`.
"""

from fairbank.ingest.folders import SittingFiles, find_sittings
from fairbank.ingest.groups import check_labels
from fairbank.ingest.item_table import ItemSpec
from fairbank.ingest.reading import read_item_table, read_sitting

__all__ = ["ItemSpec", "SittingFiles", "check_labels", "find_sittings", "read_item_table", "read_sitting"]
