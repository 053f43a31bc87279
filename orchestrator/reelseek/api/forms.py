"""An upload's form, written straight into its folder. Starlette's would go through /tmp, which may be memory."""

import asyncio
import json
import os
import re
from pathlib import Path
from typing import Any

from fastapi import HTTPException, Request
from python_multipart import create_form_parser
from python_multipart.exceptions import FileError, FormParserError
from python_multipart.multipart import Field, File

from reelseek.channels.description import as_edits
from reelseek.errors import UsageError
from reelseek.ingest.discovery import is_companion
from reelseek.media.subtitles import SUFFIXES
from reelseek.store.jobs.uploads import Upload
from reelseek.text import fold, tidy

_TEXTS = ("title", "description", "tags", "language")
_MOST_PARTS = 100
_MOST_FIELD_BYTES = 1_000_000
_LONGEST_STEM = 180  # bytes, which leaves room for a subtitle file's labels
_UNFIT = re.compile(r'[\x00-\x1f\x7f<>:"|?*]' if os.name == "nt" else r"[\x00-\x1f\x7f]")

SCHEMA: dict[str, Any] = {
    "type": "object",
    "required": ["file"],
    "additionalProperties": False,
    "properties": {
        "file": {"type": "string", "format": "binary"},
        "subtitles": {"type": "array", "items": {"type": "string", "format": "binary"}},
        **{name: {"type": "string"} for name in _TEXTS},
        "metadata": {"type": "string", "description": "A JSON object.", "examples": ['{"year": 2019}']},
        "channels": {"type": "string", "examples": ["visual,speech"]},
        "collection": {"type": "string", "description": "By default, the key's own."},
    },
}


async def receive(request: Request, folder: Path) -> Upload:
    kind = request.headers.get("content-type", "")
    if not kind.lower().startswith("multipart/form-data"):
        raise HTTPException(415, "send multipart/form-data with the video as `file`, as `curl -F file=@talk.mp4` does.")
    fields: list[Field] = []
    files: list[File] = []
    ended = []

    def on_file(file: File) -> None:
        file.close()
        files.append(file)
        if len(files) > _MOST_PARTS:
            raise UsageError(f"an upload may have {_MOST_PARTS} files.")

    config = {"UPLOAD_DIR": folder, "UPLOAD_DELETE_TMP": False, "MAX_MEMORY_FILE_SIZE": 0}
    config |= {"MAX_FIELDS": _MOST_PARTS, "MAX_FIELD_SIZE": _MOST_FIELD_BYTES}
    try:
        parser = create_form_parser({"Content-Type": kind.encode("latin-1")}, fields.append, on_file, config)
        parser.parser.set_callback("end", lambda: ended.append(True))  # type: ignore[union-attr]
        async for block in request.stream():
            await asyncio.to_thread(parser.write, block)
    except FileError:
        raise
    except (FormParserError, ValueError) as error:
        raise UsageError(f"the form cannot be read: {error}") from error
    if not ended:
        raise UsageError("the form ends early, so the file may be incomplete. Send it again.")
    given = [(field.field_name, field.value) for field in fields]
    for file in [file for file in files if file.field_name == b"metadata" and file.size <= _MOST_FIELD_BYTES]:
        given.append((file.field_name, _spooled(file).read_bytes() if file.size else b""))  # a browser's Blob of JSON
        files.remove(file)
    texts = _texts(given)
    metadata = _object(texts.get("metadata", "")) | {name: texts[name] for name in _TEXTS if texts.get(name)}
    return Upload(_placed(files, folder), as_edits(metadata), texts.get("channels") or None, texts.get("collection"))


def _texts(given: list[tuple[bytes | None, bytes | None]]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for label, value in given:
        name = (label or b"").decode(errors="replace")
        if name in ("file", "subtitles") and value:
            raise UsageError(f"`{name}` must be a file with a name. With curl, write {name}=@PATH.")
        if name not in SCHEMA["properties"]:
            raise UsageError(f"there is no field {name[:100]!r}. Put other fields in `metadata`, as a JSON object.")
        if name in texts and name not in ("tags", "channels"):
            raise UsageError(f"`{name}` is given twice.")
        try:
            texts[name] = ",".join(filter(None, [texts.get(name), (value or b"").decode("utf-8-sig").strip()]))
        except UnicodeError:
            raise UsageError(f"`{name}` is not in UTF-8.") from None
    return texts


def _object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text or "{}")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"`metadata` is not JSON: {error}.") from None
    if not isinstance(value, dict):
        raise UsageError('`metadata` must be a JSON object, such as {"year": 2019}.')
    return value


def _placed(files: list[File], folder: Path) -> Path:
    """Give the files their names, and return the video's."""
    videos, beside = ([file for file in files if file.field_name == name] for name in (b"file", b"subtitles"))
    if len(videos) != 1 or len(beside) + 1 != len(files):
        raise UsageError("send one video as `file`. The only other files may be `subtitles`.")
    name = _name(videos[0])
    if is_companion(name.name) or not videos[0].size:
        raise UsageError(f"{name} is {'no video or sound file' if videos[0].size else 'empty'}.")
    stem = name.stem.encode()[:_LONGEST_STEM].decode(errors="ignore")
    places = {folder / f"{stem}{name.suffix}": videos[0]}
    for file in filter(lambda file: file.size, beside):
        if (own := _name(file)).suffix.lower() not in SUFFIXES:
            raise UsageError(f"{own} is not subtitles. Those end in {', '.join(SUFFIXES)}.")
        # Of its own name, only what may be a language or a flag is kept.
        parts = fold(own.stem).removeprefix(fold(name.stem)).split(".")[1:]
        labels = [part for part in parts if re.fullmatch(r"[a-z_-]{2,12}|[a-z]{2,3}-\d{3}", part)][-3:]
        if places.setdefault(folder / ".".join([stem, *labels, own.suffix[1:]]), file) is not file:
            raise UsageError("two subtitle files need different languages in their names, as in talk.de.srt.")
    for place, file in places.items():
        _spooled(file).rename(place).chmod(0o660)
    for other in set(folder.iterdir()) - places.keys():
        other.unlink()
    return next(iter(places))


def _spooled(file: File) -> Path:
    return Path(os.fsdecode(file.actual_file_name or b""))


def _name(file: File) -> Path:
    """The last part of the sender's name for it."""
    last = re.split(r"[/\\]", (file.file_name or b"").decode(errors="replace").replace("%22", '"'))[-1]
    name = Path(tidy(_UNFIT.sub(" ", last)).strip(". ") or "upload")
    return name if len(name.suffix) <= 10 else Path(f"{name}.media")
