"""Finding media files, and the files that belong to them."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from reelseek import places
from reelseek.channels.protocol import Sidecar
from reelseek.core.scope import Scope
from reelseek.media import subtitles
from reelseek.store.catalog.files import File
from reelseek.text import fold
from reelseek.types import Failure

_MEDIA_NAMES = """
    3g2 3gp asf avi divx dv f4v flv gif ivf m2t m2ts m2v m4v mkv mod mov mp4 mpeg mpg mts mxf nut ogm ogv qt rm rmvb
    ts vob webm wmv wtv y4m
    aac ac3 aif aiff amr ape au caf dts eac3 flac m4a m4b mka mp2 mp3 oga ogg opus w64 wav weba wma wv
"""
_MEDIA = frozenset(f".{name}" for name in _MEDIA_NAMES.split())
_SIDECARS = (*subtitles.SUFFIXES, ".info.json")
# What a shell's * brings along with the videos.
_COMPANIONS = (*_SIDECARS, ".json", ".jsonl", ".csv", ".tsv", ".txt", ".md", ".nfo", ".jpg", ".jpeg", ".png", ".webp")
_MANIFESTS = ("manifest.csv", "manifest.tsv", "manifest.jsonl")
_SYSTEM_FOLDERS = ("@eaDir", "$RECYCLE.BIN", "System Volume Information", "__MACOSX", "node_modules", "lost+found")
_LABEL = re.compile(r"\D+|[a-z]{2,3}-\d{3}")  # a language or a flag, and not the "part2" of another video's name


@dataclass
class Found:
    scope: Scope
    files: dict[Path, File] = field(default_factory=dict)
    manifests: list[Path] = field(default_factory=list)
    sidecars: list[Path] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)

    def fail(self, error: OSError) -> None:
        missing = isinstance(error, FileNotFoundError)
        reason = "there is no such file or folder." if missing else f"it cannot be read: {error.strerror}."
        self.failed.append(Failure(str(error.filename), reason))

    def admits(self, path: Path) -> bool:
        """Asked before anything else about a path, so that not even its existence is told."""
        if not (is_allowed := self.scope.may_read(path)):
            self.failed.append(Failure(str(path), "it is a link that leads out of the allowed folders."))
        return is_allowed

    def add(self, path: Path, *, named: bool, listed: tuple[int, int] | None = None) -> None:
        name = path.name.lower()
        is_ours = named or name in _MANIFESTS or name.endswith(_SIDECARS) or path.suffix.lower() in _MEDIA
        if not (is_ours and self.admits(path)):
            return
        try:
            if name in _MANIFESTS:
                self.manifests.append(path)
            elif name.endswith(_SIDECARS) and not named:
                self.sidecars.append(path)
            else:
                file = File(path, *listed) if listed else File.at(path)
                if not (listed or path.is_file()):
                    self.failed.append(Failure(str(path), "it is not a regular file."))
                elif not is_companion(name):
                    self.files[path] = file
        except OSError as error:
            self.fail(error)


def is_companion(name: str) -> bool:
    return name.lower().endswith(_COMPANIONS)


def discover(roots: Iterable[Path], scope: Scope, manifests: Iterable[Path] = ()) -> Found:
    """Hidden files and folders are passed over, unless one is named."""
    found = Found(scope)
    for root in filter(found.admits, roots):
        if places.is_remote(root):
            _list(root, found)
            continue
        if not root.is_dir():
            found.add(root, named=True)
            continue
        visited = set()
        for folder, folders, names in root.walk(on_error=found.fail, follow_symlinks=True):
            if (real := os.path.realpath(folder)) in visited:
                folders.clear()
                continue
            visited.add(real)
            folders[:] = [name for name in sorted(folders) if _is_shown(name) and found.admits(folder / name)]
            for name in sorted(filter(_is_shown, names)):
                found.add(folder / name, named=False)
    found.manifests += filter(found.admits, manifests)
    return found


def _list(root: Path, found: Found) -> None:
    try:
        listed = list(places.objects(root)) or [(root, places.status(root))]  # which tells why there are none
    except OSError as error:
        found.fail(error)
        return
    for path, status in listed:
        if all(map(_is_shown, path.parts[len(root.parts) :])):
            found.add(path, named=path == root, listed=status)


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and name not in _SYSTEM_FOLDERS


def sidecars_in(folder: Path) -> dict[str, list[Sidecar]]:
    """For each media file's name, its subtitles and .info.json. Each goes to the longest name that it extends."""
    try:
        names = sorted(path.name for path in folder.iterdir())
    except OSError:
        return {}
    companions = [name for name in names if name.lower().endswith(_SIDECARS) and not name.startswith("._")]
    owners: dict[str, list[str]] = {}
    for name in names if companions else ():
        if not is_companion(name):
            for stem in {fold(name), fold(Path(name).stem)}:
                owners.setdefault(stem, []).append(name)
    found: dict[str, list[Sidecar]] = {}
    for name in companions:
        parts = fold(name).removesuffix(".json").split(".")[:-1]
        length = next((n for n in range(len(parts), 0, -1) if ".".join(parts[:n]) in owners), 0)
        if length and all(map(_LABEL.fullmatch, parts[length:])):
            for owner in owners[".".join(parts[:length])]:
                found.setdefault(owner, []).append(Sidecar(folder / name, tuple(parts[length:])))
    # talk.srt before talk.de.srt: the one with no label is the likeliest to be in the language spoken.
    return {owner: sorted(files, key=lambda file: len(file.labels)) for owner, files in found.items()}
