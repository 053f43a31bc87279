"""Drawn scenes and a synthetic voice, for the example clips, the tests and the benchmarks."""

import functools
import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import av
import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw

RATE = 22_050
SIZE = (480, 270)
_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
_QUICK = {"preset": "veryfast", "crf": "28"}
_ENCODER_OPTIONS = {"libx264": _QUICK, "libx265": _QUICK, "libvpx-vp9": {"crf": "28"}, "libsvtav1": {"crf": "28"}}

Scene = Callable[[ImageDraw.ImageDraw, float], None]


def ball(draw: ImageDraw.ImageDraw, time_s: float) -> None:
    draw.rectangle((0, 0, 480, 225), "#f4efe6")
    draw.rectangle((0, 225, 480, 270), "#b08a5a")
    x, y = 240 + 140 * math.sin(time_s * 0.8), 185 - 120 * abs(math.sin(time_s * 2.5))
    draw.ellipse((x - 35, 222, x + 35, 234), "#806440")
    draw.circle((x, y), 42, "#d81e1e")
    draw.circle((x - 14, y - 16), 9, "#ff9a90")


def boat(draw: ImageDraw.ImageDraw, time_s: float) -> None:
    draw.rectangle((0, 0, 480, 180), "#a8dcff")
    draw.circle((410, 45), 26, "#ffd930")
    x, y = 200 + 60 * math.sin(time_s * 0.3), 172 + 4 * math.sin(time_s * 2)
    draw.polygon([(x - 75, y), (x + 75, y), (x + 50, y + 30), (x - 50, y + 30)], "#7a4520")
    draw.line((x, y, x, y - 135), "#402510", 4)
    draw.polygon([(x + 5, y - 130), (x + 5, y - 10), (x + 75, y - 10)], "white")
    draw.polygon([(x - 5, y - 110), (x - 5, y - 10), (x - 60, y - 10)], "white")
    waves = [(at, 195 + 5 * math.sin(at / 14 + time_s * 3)) for at in range(0, 481, 4)]
    draw.polygon([*waves, (480, 270), (0, 270)], "#1560b0")


def night(draw: ImageDraw.ImageDraw, time_s: float) -> None:
    draw.rectangle((0, 0, 480, 270), "#0a1030")
    stars = random.Random(1)
    for _ in range(90):
        draw.circle(((stars.uniform(0, 480) + 4 * time_s) % 480, stars.uniform(0, 270)), stars.uniform(0.6, 2), "white")
    draw.circle((250, 120), 62, "#fdf3c0")
    draw.circle((280, 104), 55, "#0a1030")


def snowman(draw: ImageDraw.ImageDraw, time_s: float) -> None:
    draw.rectangle((0, 0, 480, 215), "#7d9cc0")
    draw.rectangle((0, 215, 480, 270), "#eef4fa")
    for y, radius in ((200, 52), (132, 38), (78, 27)):
        draw.circle((240, y), radius, "white", "#b8c4d0")
    for x, y in ((231, 72), (249, 72), (240, 120), (240, 136), (240, 152)):
        draw.circle((x, y), 3, "black")
    draw.polygon([(240, 78), (240, 86), (270, 84)], "#f07818")
    draw.rectangle((222, 22, 258, 52), "black")
    draw.rectangle((210, 50, 270, 56), "black")
    flakes = random.Random(2)
    for _ in range(70):
        draw.circle((flakes.uniform(0, 480), (flakes.uniform(0, 270) + 30 * time_s) % 270), 2, "white")


def chart(draw: ImageDraw.ImageDraw, time_s: float) -> None:
    """A slide: nothing moves."""
    draw.rectangle((0, 0, 480, 270), "white")
    draw.line((60, 30, 60, 235, 440, 235), "black", 3)
    for at, height in enumerate((50, 90, 80, 140, 185)):
        draw.rectangle((85 + 70 * at, 233 - height, 130 + 70 * at, 233), "#2a9d5c")


def titled(scene: Scene, *lines: str, size: int = 22) -> Scene:
    """`scene` with lines of text over its upper left."""

    def draw_both(draw: ImageDraw.ImageDraw, time_s: float) -> None:
        scene(draw, time_s)
        draw.text(
            (80, 8), "\n".join(lines), "black", font_size=size, spacing=size // 3, stroke_width=2, stroke_fill="white"
        )

    return draw_both


def siren(length_s: float) -> np.ndarray:
    """In a street, with its echo."""
    clock = np.arange(round(length_s * RATE)) / RATE
    phase = 2 * np.pi * (1000 + 400 * np.sin(np.pi / 2 * clock)).cumsum() / RATE
    hiss = np.random.default_rng(0).normal(size=len(clock))
    horn = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 7))
    heard = np.convolve(horn, (hiss * np.exp(-12 * clock))[:8000], "same")
    return 0.5 * heard / np.abs(heard).max() + 0.01 * hiss


def applause(length_s: float) -> np.ndarray:
    chance, audio = np.random.default_rng(0), np.zeros(round(length_s * RATE))
    clock = np.arange(RATE // 20) / RATE
    for start in chance.integers(len(audio) - len(clock), size=round(60 * length_s)):
        ring = np.sin(2 * np.pi * chance.uniform(700, 2500) * clock[:40]) * np.exp(-clock[:40] * 2500)
        clap = np.convolve(chance.normal(size=len(clock)) * np.exp(-clock * 150), ring, "same")
        audio[start : start + len(clock)] += clap * chance.uniform(0.2, 1)
    return 0.6 * audio / np.abs(audio).max()


def picture(scene: Scene, time_s: float = 0.0) -> Image.Image:
    image = Image.new("RGB", SIZE)
    scene(ImageDraw.Draw(image), time_s)
    return image


def film(*shots: tuple[Scene, float], fps: int = 12) -> Iterator[Image.Image]:
    """Each scene in turn, for its number of seconds."""
    return (picture(scene, at / fps) for scene, length_s in shots for at in range(round(length_s * fps)))


@functools.cache
def spoken(text: str) -> np.ndarray:
    """`text` in Piper's LJ Speech voice, the same every time."""
    from piper_tts import SynthesisConfig

    steady = SynthesisConfig(noise_scale=0, noise_w_scale=0, length_scale=1.1, volume=0.7)
    return np.concatenate([chunk.audio_float_array for chunk in _voice().synthesize(text, steady)])


def soundtrack(lines: Mapping[float, str], length_s: float) -> np.ndarray:
    """Silence, with each text spoken from its time."""
    audio = np.zeros(round(length_s * RATE), np.float32)
    for start_s, text in lines.items():
        speech = spoken(text)
        audio[round(start_s * RATE) :][: len(speech)] = speech
    return audio


def write(
    path: Path,
    frames: Iterable[Image.Image] | None = None,
    audio: np.ndarray | None = None,
    *,
    fps: int = 12,
    size: tuple[int, int] = SIZE,
    codec: str = "libx264",
    options: Mapping[str, str] | None = None,
    container_options: Mapping[str, str] | None = None,
    tags: Mapping[str, str] | None = None,
    start_s: float = 0.0,
    audio_start_s: float = 0.0,
    prepare: Callable[[av.VideoStream], None] = lambda stream: None,
) -> Path:
    """Encode a clip in the format that its suffix names."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(f"file:{path}", "w", container_options=dict(container_options or {})) as container:
        container.metadata.update(tags or {})
        if frames is not None:
            video = container.add_stream(codec, fps, {**_ENCODER_OPTIONS.get(codec, {}), **(options or {})})
            video.codec_context.width, video.codec_context.height = size
            video.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
            prepare(video)
        if audio is not None:
            sound_codec = {".flac": "flac", ".wav": "pcm_s16le", ".webm": "libopus"}.get(path.suffix, "aac")
            sound = container.add_stream(sound_codec, 24_000, layout="mono", bit_rate=40_000)
        packets = []
        if frames is not None:
            for at, image in enumerate(frames):
                frame = av.VideoFrame.from_image(image)
                frame.pts = at + round(start_s * fps)
                packets += video.encode(frame)
            packets += video.encode()
        if audio is not None:
            samples = av.AudioFrame.from_ndarray(audio[None].astype(np.float32), "flt", "mono")
            samples.rate, samples.pts = RATE, round((start_s + audio_start_s) * RATE)
            packets += [*sound.encode(samples), *sound.encode()]
        container.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    return path


@functools.cache
def _voice():
    from piper_tts import PiperVoice

    return PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", _VOICE + suffix) for suffix in ("", ".json")))
