"""The catalog's tables. A change here needs a migration; a test compares the two."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

REVISION = "0004"

tables = MetaData()
_Bytewise = Text().with_variant(Text(collation="C"), "postgresql")  # SQLite's order, whatever the server's locale
_Id = BigInteger().with_variant(Integer, "sqlite")


def _video(**options: Any) -> Column[int]:
    return Column("video", _Id, ForeignKey("videos.id", ondelete="CASCADE"), nullable=False, **options)


def _generation(**options: Any) -> Column[int]:
    return Column("generation", _Id, ForeignKey("generations.id", ondelete="CASCADE"), nullable=False, **options)


def _required(**types: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name, kind in types.items()]


# One row. Every write raises `revision` first, which also makes writers take turns.
# `home` names the file or database that `id` was given in, which tells a copy of the library from the original.
library = Table(
    "library", tables, Column("id", Text, primary_key=True), *_required(revision=BigInteger), Column("home", Text)
)

videos = Table(
    "videos",
    tables,
    Column("id", _Id, primary_key=True),
    Column("video_id", _Bytewise, nullable=False, unique=True),
    *_required(duration_s=Double, has_audio=Boolean, tags=JSON, supplied=JSON, metadata=JSON),
    Column("width", Integer),
    Column("height", Integer),
    Column("edits", JSON),
    Column("content", _Bytewise, nullable=False, index=True),  # the hash of its present bytes
    Column("language", Text),
    Column("collection", _Bytewise, nullable=False),
    Index("ix_videos_collection", "collection", "id"),
    sqlite_autoincrement=True,  # indexes hold ids, so one is never used again
)

# What tells the same recording in other bytes from another recording.
signatures = Table("signatures", tables, _video(primary_key=True), *_required(signature=JSON))

# As bytes, since a file's name need not be valid UTF-8.
paths = Table(
    "paths",
    tables,
    Column("path", LargeBinary, primary_key=True),
    Column("collection", _Bytewise, primary_key=True),
    _video(index=True),
    *_required(size=BigInteger, mtime_ns=BigInteger),
)

# Metadata again, folded for filtering.
attributes = Table(
    "attributes",
    tables,
    _video(index=True),
    *_required(name=Text, value=Text),
    Index("ix_attributes_lookup", "name", "value"),
)

channels = Table(
    "channels",
    tables,
    _video(primary_key=True),
    Column("channel", Text, primary_key=True),
    *_required(status=Text),
    Column("reason", Text),
    Column("language", Text),
)

# Finished units of work. `generation` is 0 for extracting text, which no encoder touches.
work = Table(
    "work",
    tables,
    _video(primary_key=True),
    Column("channel", Text, primary_key=True),
    Column("generation", _Id, primary_key=True),
    *_required(fingerprint=Text, digest=Text),
)

generations = Table(
    "generations",
    tables,
    Column("id", _Id, primary_key=True),
    *_required(channel=Text, active=Boolean, encoder=JSON, noise=LargeBinary, captions=LargeBinary),
    # If not active: the revision of the switch that replaced it, 0 if it was rolled back, or none while it is built.
    Column("retired", BigInteger),
    sqlite_autoincrement=True,
)

# The settings that a channel's units are made with. `generation` is as in `work`.
recipes = Table(
    "recipes",
    tables,
    Column("channel", Text, primary_key=True),
    Column("generation", _Id, primary_key=True),
    *_required(settings=JSON),
)

lines = Table(
    "lines",
    tables,
    Column("id", _Id, primary_key=True),
    _video(index=True),
    *_required(channel=Text, start_s=Double, end_s=Double, text=Text),
)

passages = Table(
    "passages",
    tables,
    Column("id", _Id, primary_key=True),
    _video(index=True),
    Column("slot", BigInteger, nullable=False, index=True),
    *_required(channel=Text, start_s=Double, end_s=Double, text=Text, terms=Text),
    Column("track", Integer, nullable=False),  # 0 is the channel's own text; subtitles in other languages follow
    sqlite_autoincrement=True,
)

# How many passages hold each term. Totals are kept under terms that no text has.
terms = Table("terms", tables, Column("term", _Bytewise, primary_key=True), *_required(passages=BigInteger))

collection_terms = Table(
    "collection_terms",
    tables,
    Column("collection", _Bytewise, primary_key=True),
    Column("term", _Bytewise, primary_key=True),
    *_required(passages=BigInteger),
)

segments = Table(
    "segments",
    tables,
    Column("id", _Id, primary_key=True),
    _generation(),
    _video(index=True),
    Column("slot", BigInteger, nullable=False, index=True),
    *_required(edges_s=LargeBinary, baselines=LargeBinary, frames=LargeBinary),
    sqlite_autoincrement=True,
)

# `key` is a segment's id or a passage's, by the kind of the generation's channel.
vectors = Table(
    "vectors",
    tables,
    _generation(primary_key=True),
    Column("key", _Id, primary_key=True),
    _video(),
    *_required(vector=LargeBinary),
    Index("ix_vectors_video", "video", "generation"),
)

# The revision at which a video's vectors last changed or went. An index at any revision can catch up from it.
outbox = Table(
    "outbox",
    tables,
    _generation(primary_key=True),
    Column("video", _Id, primary_key=True),
    *_required(revision=BigInteger),
    Index("ix_outbox_revision", "generation", "revision"),
)

# The tokens that vector indexes hold, each with the revision that it was issued for.
index_marks = Table(
    "index_marks",
    tables,
    _generation(primary_key=True),
    Column("token", BigInteger, primary_key=True),
    *_required(revision=BigInteger),
)

keys = Table(
    "keys",
    tables,
    Column("digest", Text, primary_key=True),
    Column("ticket_digest", Text, nullable=False, unique=True),
    *_required(name=Text, collections=JSON, may_write=Boolean, is_revoked=Boolean, created=Text),
)

threads = Table(
    "threads",
    tables,
    Column("id", _Id, primary_key=True),
    *_required(caller=Text, thread_id=Text, title=Text, began=Text),
    UniqueConstraint("caller", "thread_id"),
    sqlite_autoincrement=True,
)

turns = Table(
    "turns",
    tables,
    Column("id", _Id, primary_key=True),
    Column("thread", _Id, ForeignKey("threads.id", ondelete="CASCADE"), nullable=False, index=True),
    *_required(turn=Text, context=Text),
    sqlite_autoincrement=True,
)

# The videos that each turn shows or quotes.
turn_videos = Table(
    "turn_videos",
    tables,
    Column("turn", _Id, ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
    Column("video_id", _Bytewise, primary_key=True, index=True),
)

# `options` and `report` are JSON in ASCII, which can hold any file's name.
jobs = Table(
    "jobs",
    tables,
    Column("id", _Id, primary_key=True),
    Column("job_id", Text, nullable=False, unique=True),
    Column("path", LargeBinary, nullable=False, index=True),
    Column("state", Text, nullable=False, index=True),
    *_required(options=Text, created_s=Double, progress=Double, held_until_s=Double, lapses=Integer),
    Column("holder", Text),
    Column("step", Text),
    Column("report", Text),
    Column("reason", Text),
    Column("idempotency_key", Text, unique=True),
    Column("request_digest", Text),
    Column("caller", Text, nullable=False),
    Column("collection", Text),
    sqlite_autoincrement=True,
)
