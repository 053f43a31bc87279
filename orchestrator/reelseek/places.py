"""Where a source lies: on a disk, or in S3-compatible storage."""

import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, cast

from reelseek.errors import UsageError

_SCHEME = "s3://"
_RANGE = 4 << 20


def is_remote(name: str | os.PathLike[str]) -> bool:
    return str(name).startswith(_SCHEME)


def located(name: str | os.PathLike[str]) -> Path:
    """A remote one is no true Path: it has the same methods, but `os` cannot take it."""
    if not is_remote(name):
        return Path(name)
    try:
        import s3fs  # noqa: F401
        from upath import UPath
    except ImportError as error:
        raise UsageError(f"reading {name} needs Reelseek's `s3` extra: pip install 'reelseek[s3]'") from error
    return cast(Path, UPath(str(name).rstrip("/"), use_listings_cache=False, default_block_size=_RANGE))


def canonical(path: str | os.PathLike[str]) -> Path:
    """The absolute path. A link to a file keeps its own name, by which its subtitles go."""
    try:
        os.fsencode(path)
        if "\0" in os.fspath(path):
            raise ValueError("it holds a null character")
        if is_remote(path):
            return located(path)
        given = Path(os.path.expanduser(path))  # noqa: PTH111  (Path.expanduser raises for a file named ~draft.mp4)
        return given.resolve() if given.is_dir() else given.parent.resolve() / given.name
    except (ValueError, RuntimeError) as error:
        raise UsageError(f"{os.fspath(path)!r} cannot be a path: {error}.") from error


def canonical_roots(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    if not all(names := [str(path) if is_remote(path) else os.fspath(path) for path in paths]):
        raise UsageError("a path is empty. For the current folder, give a dot.")
    return list(map(canonical, names))


def lies_within(path: Path, roots: Iterable[Path]) -> bool:
    """Wherever its links lead."""

    def real(place: Path) -> tuple[str, ...]:
        return tuple(str(place).split("/")) if is_remote(place) else Path(os.path.realpath(place)).parts

    parts = real(path)
    return ".." not in parts and any(parts[: len(root)] == root for root in map(real, roots))


def encoded(path: Path) -> bytes:
    return os.fsencode(str(path))


def status(path: Path) -> tuple[int, int]:
    """Its size, and a number that changes when it is written."""
    if not is_remote(path):
        found = path.stat()
        return found.st_size, found.st_mtime_ns
    return _status(_ask(path, "info"))


def objects(folder: Path) -> Iterator[tuple[Path, tuple[int, int]]]:
    """All below a remote folder, or the one object of that name, with each one's `status`. It takes one listing."""
    for name, info in sorted(_ask(folder, "find", detail=True).items()):
        if not name.endswith("/"):
            yield located(_SCHEME + name), _status(info)


def opened(path: Path) -> IO[bytes]:
    """A remote object, to be read by range."""
    file: IO[bytes] = _ask(path, "open")
    return file


def is_gone(name: str) -> bool:
    """Remote storage is not asked: it may be out of reach, or take other credentials."""
    return not is_remote(name) and not os.access(name, os.F_OK)


def _status(info: Mapping[str, Any]) -> tuple[int, int]:
    # Not its time, which counts whole seconds in some replies and milliseconds in others.
    return info["size"], zlib.crc32(str(info.get("ETag")).strip('"').encode())


def _ask(path: Any, question: str, **options: bool) -> Any:
    from botocore.exceptions import BotoCoreError

    try:
        return getattr(path.fs, question)(path.path, **options)
    except (OSError, BotoCoreError, ValueError) as error:
        kind = type(error) if isinstance(error, OSError) else OSError
        raise kind(None, str(error).rstrip("."), str(path)) from error
