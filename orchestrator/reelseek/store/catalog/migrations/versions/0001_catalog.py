"""The first catalog."""

import uuid

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_BYTEWISE = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "generations",
        sa.Column("id", _ID, nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("encoder", sa.JSON(), nullable=False),
        sa.Column("noise", sa.LargeBinary(), nullable=False),
        sa.Column("captions", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "library",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "terms",
        sa.Column("term", _BYTEWISE, nullable=False),
        sa.Column("passages", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("term"),
    )
    op.create_table(
        "videos",
        sa.Column("id", _ID, nullable=False),
        sa.Column("video_id", _BYTEWISE, nullable=False),
        sa.Column("duration_s", sa.Double(), nullable=False),
        sa.Column("has_audio", sa.Boolean(), nullable=False),
        sa.Column("tags", sa.JSON(), nullable=False),
        sa.Column("supplied", sa.JSON(), nullable=False),
        sa.Column("metadata", sa.JSON(), nullable=False),
        sa.Column("width", sa.Integer(), nullable=True),
        sa.Column("height", sa.Integer(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("video_id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "attributes",
        sa.Column("video", _ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["video"], ["videos.id"], ondelete="CASCADE"),
    )
    op.create_index("ix_attributes_lookup", "attributes", ["name", "value"], unique=False)
    op.create_index(op.f("ix_attributes_video"), "attributes", ["video"], unique=False)
    op.create_table(
        "channels",
        sa.Column("video", _ID, nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("language", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["video"], ["videos.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("video", "channel"),
    )
    op.create_table(
        "lines",
        sa.Column("id", _ID, nullable=False),
        sa.Column("video", _ID, nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("start_s", sa.Double(), nullable=False),
        sa.Column("end_s", sa.Double(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["video"], ["videos.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_lines_video"), "lines", ["video"], unique=False)
    op.create_table(
        "outbox",
        sa.Column("generation", _ID, nullable=False),
        sa.Column("video", _ID, nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["generation"], ["generations.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("generation", "video"),
    )
    op.create_index("ix_outbox_revision", "outbox", ["generation", "revision"], unique=False)
    op.create_table(
        "passages",
        sa.Column("id", _ID, nullable=False),
        sa.Column("video", _ID, nullable=False),
        sa.Column("slot", sa.BigInteger(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("start_s", sa.Double(), nullable=False),
        sa.Column("end_s", sa.Double(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("terms", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["video"], ["videos.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_passages_slot"), "passages", ["slot"], unique=False)
    op.create_index(op.f("ix_passages_video"), "passages", ["video"], unique=False)
    op.create_table(
        "paths",
        sa.Column("path", sa.LargeBinary(), nullable=False),
        sa.Column("video", _ID, nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("mtime_ns", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["video"], ["videos.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("path"),
    )
    op.create_index(op.f("ix_paths_video"), "paths", ["video"], unique=False)
    op.create_table(
        "segments",
        sa.Column("id", _ID, nullable=False),
        sa.Column("generation", _ID, nullable=False),
        sa.Column("video", _ID, nullable=False),
        sa.Column("slot", sa.BigInteger(), nullable=False),
        sa.Column("edges_s", sa.LargeBinary(), nullable=False),
        sa.Column("baselines", sa.LargeBinary(), nullable=False),
        sa.Column("frames", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["generation"], ["generations.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["video"], ["videos.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_segments_slot"), "segments", ["slot"], unique=False)
    op.create_index(op.f("ix_segments_video"), "segments", ["video"], unique=False)
    op.create_table(
        "vectors",
        sa.Column("generation", _ID, nullable=False),
        sa.Column("key", _ID, nullable=False),
        sa.Column("video", _ID, nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["generation"], ["generations.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["video"], ["videos.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("generation", "key"),
    )
    op.create_index("ix_vectors_video", "vectors", ["video", "generation"], unique=False)
    op.create_table(
        "work",
        sa.Column("video", _ID, nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("generation", _ID, nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["video"], ["videos.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("video", "channel", "generation"),
    )
    op.execute(sa.text("INSERT INTO library VALUES (:id, 0)").bindparams(id=uuid.uuid4().hex))
    if op.get_bind().dialect.name == "sqlite":
        # Terms arrive cut and folded, and the ascii tokenizer leaves every other script alone.
        op.execute(
            "CREATE VIRTUAL TABLE keywords USING fts5(terms, content=passages, content_rowid=id, tokenize=ascii)"
        )
        op.execute(
            "CREATE TRIGGER keywords_add AFTER INSERT ON passages BEGIN "
            "INSERT INTO keywords (rowid, terms) VALUES (new.id, new.terms); END"
        )
        op.execute(
            "CREATE TRIGGER keywords_remove AFTER DELETE ON passages BEGIN "
            "INSERT INTO keywords (keywords, rowid, terms) VALUES ('delete', old.id, old.terms); END"
        )
    else:
        # An array holds the terms as they were cut, where a tsvector would parse them again.
        op.execute(
            "CREATE INDEX keywords ON passages USING gin ((string_to_array(terms, ' ') COLLATE \"C\")) "
            "WITH (fastupdate = off)"
        )
        # Vectors do not compress, and a row that fits in a page is read in one step.
        for table, column in (("segments", "frames"), ("vectors", "vector")):
            op.execute(f"ALTER TABLE {table} ALTER {column} SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160)")
