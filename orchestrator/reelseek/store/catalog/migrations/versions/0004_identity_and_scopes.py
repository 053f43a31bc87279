"""Collections and keys, a video's identity apart from its bytes, the recipe, and threads in the catalog."""

from collections import Counter, defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import context, op

from reelseek.store.catalog.migrations import checkpoints
from reelseek.text import language_code

revision = "0004"
down_revision = "0003"

_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_BYTEWISE = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("library", sa.Column("home", sa.Text()))
    op.add_column("passages", sa.Column("track", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("caller", sa.Text(), nullable=False, server_default=""))
    op.add_column("jobs", sa.Column("collection", sa.Text()))
    _add_identity()
    _add_collections()
    _add_keys()
    _add_recipes()
    _add_index_marks()
    _add_threads()


def _add_identity() -> None:
    op.add_column("videos", sa.Column("content", _BYTEWISE, nullable=False, server_default=""))
    op.execute("UPDATE videos SET content = video_id")
    op.create_index("ix_videos_content", "videos", ["content"])
    op.create_table("signatures", _video(primary_key=True), sa.Column("signature", sa.JSON(), nullable=False))

    op.add_column("videos", sa.Column("language", sa.Text()))
    op.execute(
        "UPDATE videos SET language = (SELECT language FROM channels "
        "WHERE video = videos.id AND language IS NOT NULL ORDER BY channel DESC LIMIT 1)"
    )
    given = (sa.column("supplied", sa.JSON), sa.column("edits", sa.JSON))
    videos = sa.table("videos", sa.column("id"), sa.column("language"), *given)
    for video in op.get_bind().execute(sa.select(videos)).all():
        stated = (video.supplied | (video.edits or {})).get("language")
        if language := language_code(str(stated or "")):
            op.execute(sa.update(videos).where(videos.c.id == video.id).values(language=language))


def _add_collections() -> None:
    op.add_column("videos", sa.Column("collection", _BYTEWISE, nullable=False, server_default="default"))
    op.create_index("ix_videos_collection", "videos", ["collection", "id"])

    # One path may now be in several collections, which takes another primary key.
    op.execute("CREATE TABLE old_paths AS SELECT * FROM paths")
    op.drop_table("paths")
    op.create_table(
        "paths",
        sa.Column("path", sa.LargeBinary(), primary_key=True),
        sa.Column("collection", _BYTEWISE, primary_key=True),
        _video(index=True),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("mtime_ns", sa.BigInteger(), nullable=False),
    )
    op.execute("INSERT INTO paths SELECT path, 'default', video, size, mtime_ns FROM old_paths")
    op.drop_table("old_paths")

    op.create_table(
        "collection_terms",
        sa.Column("collection", _BYTEWISE, primary_key=True),
        sa.Column("term", _BYTEWISE, primary_key=True),
        sa.Column("passages", sa.BigInteger(), nullable=False),
    )
    op.execute("INSERT INTO collection_terms SELECT 'default', term, passages FROM terms WHERE term <> ' '")


def _add_keys() -> None:
    op.create_table(
        "keys",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("ticket_digest", sa.Text(), nullable=False, unique=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("collections", sa.JSON(), nullable=False),
        sa.Column("may_write", sa.Boolean(), nullable=False),
        sa.Column("is_revoked", sa.Boolean(), nullable=False),
        sa.Column("created", sa.Text(), nullable=False),
    )


def _add_recipes() -> None:
    """A library's recipe is what most of its videos were made with."""
    recipes = op.create_table(
        "recipes",
        sa.Column("channel", sa.Text(), primary_key=True),
        sa.Column("generation", _ID, primary_key=True),
        sa.Column("settings", sa.JSON(), nullable=False),
    )
    made_with: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
    units = "SELECT channel, generation, fingerprint, digest FROM work WHERE channel IN ('speech', 'visual')"
    for channel, generation, fingerprint, digest in op.get_bind().execute(sa.text(f"{units} ORDER BY video")):
        if channel == "visual":
            made_with[channel, generation][digest] += 1
        elif generation == 0:
            made_with[channel, generation][fingerprint] += 1
    rows = [
        {"channel": channel, "generation": generation, "settings": _settings(channel, counts.most_common(1)[0][0])}
        for (channel, generation), counts in made_with.items()
    ]
    op.bulk_insert(recipes, rows)


def _settings(channel: str, recipe: str) -> dict[str, Any]:
    """From `speech-1:MODEL`, `visual-1:INTERVAL`, `visual-1:INTERVAL:exact` or `visual-1:whole:FRAMES`."""
    choice = recipe.partition(":")[2]
    if channel == "speech":
        return {"speech_model": choice}
    first, _, second = choice.partition(":")
    if first == "whole":
        return {"video_frames": int(second)}
    return {"frame_interval_s": float(first), "exact_frames": second == "exact", "video_frames": 0}


def _add_index_marks() -> None:
    op.create_table(
        "index_marks",
        sa.Column("generation", _ID, sa.ForeignKey("generations.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("token", sa.BigInteger(), primary_key=True),
        sa.Column("revision", sa.BigInteger(), nullable=False),
    )
    # The indexes that exist stay in use. A snapshot has no token, and Milvus has a video's number in its place.
    op.execute("INSERT INTO index_marks SELECT generations.id, 0, library.revision FROM generations, library")
    op.execute("INSERT INTO index_marks SELECT generation, video, revision FROM outbox")


def _add_threads() -> None:
    threads = op.create_table(
        "threads",
        sa.Column("id", _ID, primary_key=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("caller", "thread_id", "title", "began")),
        sa.UniqueConstraint("caller", "thread_id"),
        sqlite_autoincrement=True,
    )
    turns = op.create_table(
        "turns",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("thread", _ID, sa.ForeignKey("threads.id", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("turn", sa.Text(), nullable=False),
        sa.Column("context", sa.Text(), nullable=False),
        sqlite_autoincrement=True,
    )
    turn_videos = op.create_table(
        "turn_videos",
        sa.Column("turn", _ID, sa.ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("video_id", _BYTEWISE, primary_key=True, index=True),
    )
    connection = op.get_bind()
    for thread in checkpoints.read_threads(connection, context.config.attributes.get("folder")):
        row = {"caller": "", "thread_id": thread.thread_id, "title": thread.title, "began": thread.began}
        thread_key = connection.execute(sa.insert(threads).returning(threads.c.id), row).scalar_one()
        for turn in thread.turns:
            values = {"thread": thread_key, "turn": turn.as_json, "context": turn.context}
            turn_key = connection.execute(sa.insert(turns).returning(turns.c.id), values).scalar_one()
            op.bulk_insert(turn_videos, [{"turn": turn_key, "video_id": video_id} for video_id in turn.video_ids])
    for table in checkpoints.TABLES:
        op.execute(f"DROP TABLE IF EXISTS {table}")


def _video(**options: Any) -> sa.Column[int]:
    return sa.Column("video", _ID, sa.ForeignKey("videos.id", ondelete="CASCADE"), nullable=False, **options)
