"""Reading the threads of formats 0002 and 0003, which kept them as LangGraph's checkpoints."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import ormsgpack
import sqlalchemy as sql

FILE = "threads.sqlite"
TABLES = ("checkpoint_writes", "checkpoint_blobs", "checkpoints", "checkpoint_migrations")
"""In PostgreSQL."""

_IN_POSTGRES = """
    SELECT saved.thread_id, saved.checkpoint ->> 'ts', saved.metadata, memory.blob
    FROM checkpoints AS saved LEFT JOIN checkpoint_blobs AS memory
    ON memory.thread_id = saved.thread_id AND memory.channel = 'memory'
        AND memory.version = saved.checkpoint -> 'channel_versions' ->> 'memory'
    ORDER BY saved.checkpoint_id COLLATE "C"
"""


class _Checkpoint(NamedTuple):
    thread_id: str
    saved_at: str
    metadata: dict[str, Any]
    memory: dict[str, Any] | None


class OldTurn(NamedTuple):
    as_json: str
    context: str
    video_ids: frozenset[str]


@dataclass
class OldThread:
    thread_id: str
    title: str
    began: str
    turns: list[OldTurn] = field(default_factory=list)


def read_threads(connection: sql.Connection, folder: Path | None) -> list[OldThread]:
    """The oldest first. `folder` is that of a catalog in SQLite."""
    threads: dict[str, OldThread] = {}
    seen = set()
    for thread_id, saved_at, metadata, memory in _in_file(folder / FILE) if folder else _in_postgres(connection):
        thread = threads.setdefault(thread_id, OldThread(thread_id, metadata.get("title", ""), saved_at))
        # A turn that was cut short saved the memory as it was.
        if memory and (turn := (thread_id, memory["turns"], memory["last"])) not in seen:
            seen.add(turn)
            thread.turns.append(_turn(memory))
    return list(threads.values())


def _turn(memory: dict[str, Any]) -> OldTurn:
    reply = json.loads(memory["last"])["reply"]
    shown = [video_id for video_id, _ in memory["shown"]]
    context = {"query": memory["query"], "shown": shown, "focus": memory["focus"]}
    video_ids = frozenset(mention["video_id"] for mention in (*reply["results"], *reply["citations"]))
    return OldTurn(memory["last"], json.dumps(context), video_ids)


def _in_file(path: Path) -> Iterator[_Checkpoint]:
    if not path.exists():
        return
    with contextlib.closing(sqlite3.connect(path)) as database:
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'checkpoints'").fetchone():
            return
        rows = database.execute("SELECT thread_id, checkpoint, metadata FROM checkpoints ORDER BY checkpoint_id")
        for thread_id, packed, metadata in rows:
            checkpoint = ormsgpack.unpackb(packed)
            memory = checkpoint["channel_values"].get("memory")
            yield _Checkpoint(thread_id, checkpoint["ts"], json.loads(metadata), memory)


def _in_postgres(connection: sql.Connection) -> Iterator[_Checkpoint]:
    if sql.inspect(connection).has_table("checkpoints"):
        for thread_id, saved_at, metadata, packed in connection.exec_driver_sql(_IN_POSTGRES).all():
            yield _Checkpoint(thread_id, saved_at, metadata, ormsgpack.unpackb(packed) if packed else None)
