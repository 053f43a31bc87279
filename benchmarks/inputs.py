"""Large inputs of the kinds that users bring, made by repeating a short one without encoding it again."""

from collections.abc import Callable, Iterator
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw

from examples.studio import RATE, applause, ball, boat, chart, film, night, picture, snowman, soundtrack, write

SLIDES = {
    "Tides and the moon": ["Two high tides a day", "Spring tides at full moon", "Range depends on the coast"],
    "Harbours": ["Dredging keeps channels open", "Locks hold the water in", "Pilots guide large ships"],
}
NARRATION = [
    "The moon pulls on the oceans, and the water rises on both sides of the earth.",
    "That is why most coasts see two high tides in a little more than a day.",
    "When the sun and the moon line up, their pulls add, and the range is greatest.",
    "A narrow bay can make the difference many times larger than on the open sea.",
    "Harbours have to plan around this, since a loaded ship needs deep water.",
]


def lecture(folder: Path, minutes: int) -> Path:
    """720p slides that change each minute, a small picture that always moves, and talk throughout."""

    def frames() -> Iterator[Image.Image]:
        for title, points in SLIDES.items():
            slide = Image.new("RGB", (1280, 720), "white")
            ImageDraw.Draw(slide).text((80, 60), title, "navy", font_size=56)
            ImageDraw.Draw(slide).text((110, 200), "\n".join(points), "black", font_size=36, spacing=40)
            for inset in film((boat, 60), fps=25):
                slide.paste(inset.reduce(2), (1020, 565))
                yield slide

    def make(path: Path) -> None:
        audio = soundtrack({0.5 + 6 * at: NARRATION[at % 5] for at in range(19)}, 120)
        write(path, frames(), audio, fps=25, size=(1280, 720), options={"g": "250"})

    return _repeated(_once(folder / "lecture.mp4", make), 120, minutes // 2)


def phone(folder: Path, seconds: int) -> Path:
    """4K HEVC at 30 frames and about 45 Mbit a second, held upright and panning, with grain and a crowd's noise."""
    random = np.random.default_rng(0)

    def frames() -> Iterator[Image.Image]:
        scene = picture(boat).resize((4400, 2400), Image.Resampling.BICUBIC)
        for cell in (64, 8, 2):
            texture = Image.fromarray(random.integers(256, size=(2400 // cell, 4400 // cell, 3), dtype=np.uint8))
            scene = Image.blend(scene, texture.resize(scene.size, Image.Resampling.BICUBIC), 0.12)
        grain = Image.fromarray(random.integers(256, size=(2400, 4400, 3), dtype=np.uint8))
        for at in range(90):
            views = zip((scene, grain), [(5 * at, 2 * at), random.integers(200, size=2)], strict=True)
            yield Image.blend(*(image.crop((x, y, x + 3840, y + 2160)) for image, (x, y) in views), 0.03)

    def make(path: Path) -> None:
        x265 = "keyint=30:open-gop=0:vbv-maxrate=45000:vbv-bufsize=45000:log-level=none"
        options = {"preset": "ultrafast", "crf": "14", "x265-params": x265}
        shape = {"fps": 30, "size": (3840, 2160), "codec": "libx265", "options": options}
        write(path, frames(), applause(3), **shape, prepare=lambda stream: stream.set_display_rotation(-90))

    return _repeated(_once(folder / "phone.mp4", make), 3, seconds // 3)


def clips(folder: Path, count: int) -> Path:
    """Three seconds each, a hundred to a folder. One in fifty has speech, and one in ten subtitles."""

    def make(scene, speaks: bool) -> Callable[[Path], object]:
        audio = soundtrack({0.2: "Look at that."}, 3)[: 3 * RATE] if speaks else None
        return lambda path: write(path, film((scene, 3), fps=24), audio, fps=24)

    scenes = [ball, boat, night, snowman, chart]
    kinds = [_once(folder / f"clip{at}.mp4", make(scenes[at % 5], at == 5)) for at in range(6)]
    for number in range(count):
        (path := folder / f"clips-{count}/{number // 100}/harbour day {number}.mp4").parent.mkdir(0o777, True, True)
        # A box that players skip gives each file content of its own.
        path.write_bytes(kinds[number % 5 if number % 50 else 5].read_bytes() + b"\0\0\0\x0cfree" + number.to_bytes(4))
        if number % 10 == 1:
            path.with_suffix(".srt").write_text(
                f"1\n00:00:00,000 --> 00:00:02,000\nBoat {number} leaves the harbour.\n"
            )
    return folder / f"clips-{count}"


def _once(path: Path, make: Callable[[Path], object]) -> Path:
    if not path.exists():
        make(draft := path.with_stem("draft"))
        draft.rename(path)
    return path


def _repeated(part: Path, length_s: float, times: int) -> Path:
    def make(path: Path) -> None:
        with av.open(str(path), "w") as target, av.open(str(part)) as template:
            streams = [target.add_stream_from_template(stream) for stream in template.streams]
            for turn in range(times):
                with av.open(str(part)) as source:
                    for packet in (packet for packet in source.demux() if packet.size):
                        if packet.stream.type == "video" or 0 <= packet.pts * packet.time_base < length_s - 0.05:
                            shift = int(length_s * turn / packet.time_base)
                            packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                            packet.stream = streams[packet.stream_index]
                            target.mux(packet)

    return _once(part.with_stem(f"{part.stem}-{times}"), make)
