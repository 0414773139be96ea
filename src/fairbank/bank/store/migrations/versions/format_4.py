"""Format 4: each audit's sittings and contrasts, and what a search reads, which `open_bank` fills after an upgrade."""

from alembic import op
from sqlalchemy import Boolean, Column, ForeignKey, Integer, LargeBinary, Text, text

revision = "4"
down_revision = "3"


def _of_a_version() -> Column[int]:
    return Column("version_id", Integer, ForeignKey("versions.id"), primary_key=True, autoincrement=False)


def upgrade() -> None:
    for part in ("sitting", "contrast"):
        op.create_table(
            f"audit_{part}s",
            *(Column(f"{one}_id", Integer, ForeignKey(f"{one}s.id"), primary_key=True) for one in ("audit", part)),
        )
    # Earlier formats knew only a sitting's last audit, and format 1 not even a contrast's.
    op.execute("INSERT INTO audit_sittings SELECT last_audit_id, id FROM sittings")
    op.execute("""
        INSERT INTO audit_contrasts SELECT DISTINCT s.last_audit_id, c.id
        FROM results JOIN sittings s ON s.id = sitting_id JOIN contrasts c ON c.id = contrast_id
        WHERE c.last_audit_id >= s.last_audit_id OR c.last_audit_id = 0
    """)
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
