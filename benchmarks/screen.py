"""What the screen channel adds to indexing, on silent footage, where it weighs most.

python -m benchmarks.screen FOLDER...      It also reports, apart, the files of each folder in which it finds no text.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.measure import heading, seconds
from examples.studio import ball, boat, film, night, snowman, write
from reelseek import Library
from reelseek.engine.opening import open_engine
from reelseek.settings import load_settings
from reelseek.store.catalog import contents

ENGINE = open_engine(load_settings())


def index(paths: list[Path], channels: str) -> tuple[float, float, list[Path]]:
    """The seconds taken, the seconds of video, and the files with no text."""
    with tempfile.TemporaryDirectory() as folder, Library(folder, engine=ENGINE) as library:
        taken_s, videos = seconds(lambda: library.index(*paths, channels=channels)), library.videos().videos
        texts = (contents.sentences(library.catalog, library.scope, video.video_id) for video in videos)
        blank = [Path(video.path) for video, text in zip(videos, texts, strict=True) if not text]
    return taken_s, sum(video.duration_s for video in videos), blank


def compare(name: str, paths: list[Path]) -> list[Path]:
    (without_s, length_s, _), (with_s, _, blank) = (index(paths, channels) for channels in ("visual", "visual,screen"))
    added = f"{with_s / without_s - 1:+.0%}"
    print(f"| {name} | {len(paths)} | {length_s:.0f} s | {without_s:.1f} s | {with_s:.1f} s | {added} |", flush=True)
    return blank


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*")
    heading("rapidocr", "openvino")
    print("| Footage | Files | Length | Pictures | With screen | Added |")
    with tempfile.TemporaryDirectory() as scratch:
        shots = [(scene, 15) for scene in (ball, boat, night, snowman)]
        drawn = write(Path(scratch, "drawn.mp4"), film(*shots, fps=30), fps=30, size=(1920, 1080), options={"g": "60"})
        index([drawn], "visual,screen")  # loads the models
        compare("drawn 1080p", [drawn])
    for folder in parser.parse_args().folders:
        if blank := compare(folder.name, sorted(folder.iterdir())):
            compare(f"{folder.name}, with no text", blank)
