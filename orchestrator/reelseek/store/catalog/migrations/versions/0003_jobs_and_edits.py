"""A server's jobs, and edits to a video's metadata."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("videos", sa.Column("edits", sa.JSON()))
    op.create_table(
        "jobs",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("job_id", sa.Text(), nullable=False, unique=True),
        sa.Column("path", sa.LargeBinary(), nullable=False, index=True),
        sa.Column("state", sa.Text(), nullable=False, index=True),
        sa.Column("options", sa.Text(), nullable=False),
        *(sa.Column(name, sa.Double(), nullable=False) for name in ("created_s", "progress", "held_until_s")),
        sa.Column("lapses", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Text()) for name in ("holder", "step", "report", "reason", "request_digest")),
        sa.Column("idempotency_key", sa.Text(), unique=True),
        sqlite_autoincrement=True,
    )
