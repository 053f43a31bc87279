"""Training data: a user's videos with their texts, or ShareGPTVideo's preferences."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from reelseek.errors import InputError
from reelseek.media.chunks import even_frames
from reelseek.media.probe import probe
from reelseek.media.tables import first_cell, read_rows
from reelseek.text import tidy
from reelseek.types import Encoder, Media, Pixels

_VIDEO = ("video", "file", "path", "file_name", "filename")
_TEXT = ("text", "chosen", "caption", "query", "sentence")
_PICTURES = (".jpg", ".jpeg", ".png")


@dataclass(frozen=True)
class Clip:
    """A video file, or a folder of its frames, which is how ShareGPTVideo is published."""

    path: Path
    media: Media | None

    @classmethod
    def at(cls, path: Path) -> Clip:
        if not path.exists() and (with_suffix := path.with_name(f"{path.name}.mp4")).exists():
            path = with_suffix
        return cls(path, None if path.is_dir() else probe(path))

    def frames(self, encoder: Encoder, count: int) -> tuple[Pixels, list[float]]:
        if self.media:
            return even_frames(self.path, self.media, encoder.fit(self.media.width or 1, self.media.height or 1), count)
        files = [file for file in self.path.iterdir() if file.suffix.lower() in _PICTURES and file.name[0] != "."]
        if not files:
            raise InputError("the folder holds no frames.")
        files.sort(key=lambda file: (len(file.name), file.name))  # 2.jpg before 10.jpg
        numbers = np.unique(((np.arange(count) + 0.5) * len(files) / count).astype(int)).tolist()
        pictures = [Image.open(files[number]).convert("RGB") for number in numbers]
        size = encoder.fit(*pictures[0].size)
        return np.stack([np.asarray(picture.resize(size)) for picture in pictures]), numbers


@dataclass(frozen=True)
class Pair:
    clip: Clip
    text: str
    negative: str
    question: str


def read_pairs(table: Path, videos: Path, encoder: Encoder) -> tuple[list[Pair], list[dict[str, str]]]:
    """With the videos that cannot be read, which are left out."""
    rows = []
    for line, row in read_rows(table, _VIDEO, "videos"):
        name = first_cell(row, _VIDEO, str.strip)  # a file's name keeps its spaces and accents as they are
        if not (name and first_cell(row, _TEXT)):
            raise InputError(f"{table.name}: line {line} needs a video, and a text in one of: {', '.join(_TEXT)}.")
        rows.append((videos / name.replace("\\", "/"), row))

    def tried(path: Path) -> Clip | str:
        try:
            (clip := Clip.at(path)).frames(encoder, 1)
        except (InputError, OSError) as error:
            return str(getattr(error, "strerror", None) or error)
        return clip

    paths = list(dict.fromkeys(path for path, _ in rows))
    with ThreadPoolExecutor() as pool:
        clips = dict(zip(paths, pool.map(tried, paths), strict=True))
    pairs = [
        Pair(
            clip,
            *(
                tidy(first_cell(row, names).replace("<video>", ""))
                for names in (_TEXT, ("negative", "rejected"), ("prompt",))
            ),
        )
        for path, row in rows
        if isinstance(clip := clips[path], Clip)
    ]
    return pairs, [{"path": str(path), "reason": reason} for path, reason in clips.items() if isinstance(reason, str)]
