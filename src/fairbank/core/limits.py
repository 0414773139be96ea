"""The most that an input may hold. Each limit is far above real use, and is checked before the costly work."""

ITEMS = 5_000  # in a sitting
COLUMNS = 12_000  # in a table
FORMS = 10_000
CONTRASTS = 100
CELL_CHARACTERS = 32_767  # as in Excel
RESPONSES = 2_000_000_000  # candidates x items in a sitting, at a byte each
WORKBOOK_BYTES = 512 << 20  # unpacked
SHEET_CELLS = 20_000_000  # in the rectangle from A1 to the last cell
SETTINGS_BYTES = 1 << 20
REASON_CHARACTERS = 20_000  # for a decision, or from a reviewer online
UPLOAD_BYTES = 2 << 30  # in one upload to the site
UPLOAD_FILES = 2_000
FORM_BYTES = 4 << 20  # in any other form

SETTLE_SECONDS = 30.0
"""A scheduled run takes a sitting to be still arriving if its folder changed this recently."""
