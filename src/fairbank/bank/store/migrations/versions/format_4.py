"""Format 4: what a search reads. All of it follows from the other tables, and `open_bank` fills it after an upgrade."""

from alembic import op
from sqlalchemy import Boolean, Column, ForeignKey, Integer, LargeBinary, Text, text

revision = "4"
down_revision = "3"


def _of_a_version() -> Column[int]:
    return Column("version_id", Integer, ForeignKey("versions.id"), primary_key=True, autoincrement=False)


def upgrade() -> None:
    op.create_table(
        "wordings",
        _of_a_version(),
        *(Column(name, Text, nullable=False, index=True) for name in ("id_key", "stem_key")),
        Column("words", Text, nullable=False),
    )
    op.create_table(
        "register",
        _of_a_version(),
        Column("place", LargeBinary, nullable=False),
        *(Column(name, Integer, nullable=False) for name in ("question", "n_sittings")),
        *(Column(name, Text, nullable=False) for name in ("item_id", "topic", "verdicts", "status", "awaiting")),
        Column("drifted", Boolean, nullable=False),
    )
    op.create_index("register_in_order", "register", ["place", "item_id", "question"])
    op.create_index("register_by_id", "register", ["item_id", "question"], unique=True)
    op.create_table("menus", *(Column(name, Text, nullable=False) for name in ("menu", "choice")))
    later = text("question > 1")
    op.create_index("later_questions", "versions", ["item_id"], sqlite_where=later, postgresql_where=later)
