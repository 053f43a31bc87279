"""Telling the same recording in other bytes, as after a transcode or growth, from another recording.

A signature holds a few small pictures and spectra with their times. The old bytes are gone when it is needed, so the
new file is decoded at those times and compared with it.
"""

import base64
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from reelseek.media.audio import unbroken
from reelseek.media.container import open_media, picture_stream
from reelseek.media.excerpts import shown
from reelseek.media.pictures import frame_picture
from reelseek.media.probe import Scan
from reelseek.types import AUDIO_RATE, Part, Signature, Span

type _Levels = NDArray[np.uint8]

_PICTURES = 4
_SIDE = 24
_CHEAP_PIXELS = 30e6  # in all of a short clip's frames, which takes about 10 ms to decode
_UNSEEKABLE_S = 120.0
# A key frame often comes at a cut, which at another frame rate is shown a little later.
_NEARBY_S = (-0.1, 0.0, 0.05, 0.2, 0.5, 1.0)
_COLOUR_SHIFT = 24  # levels of 255, as between the colour spaces of HD and SD
_GRAIN = 2.0
_SHARE_OF_CONTRAST = 0.25

_SOUND_S = 8.0
_STEP = AUDIO_RATE // 4
_BAND_EDGES = np.geomspace(100, 3400, 17)[:-1] * _STEP // AUDIO_RATE
_TOP_BIN = 3400 * _STEP // AUDIO_RATE
_RANGE_DB = 36
_SILENT = 1e-3
_MOST_DB_APART = 4.0

_SHIFT_S = 0.15  # containers round times, and differ in how they count an encoder's priming


def sign(path: Path, scan: Scan) -> Signature:
    until_s = scan.media.duration_s if scan.can_seek else min(scan.media.duration_s, _UNSEEKABLE_S)
    times_s = _picture_times(scan, until_s)
    pictures = [(time_s, _text(frame)) for time_s in times_s for frame in _thumbnails(path, [time_s])]
    spans = _sound_spans(until_s) if scan.media.has_audio else []
    sounds = [(span.start_s, span.end_s, _text(_spectrum(path, span))) for span in spans]
    return Signature(scan.streams, pictures, sounds)


def is_same_recording(old: Signature, old_duration_s: float, path: Path, scan: Scan) -> bool:
    shared = (old.streams.keys() & scan.streams.keys()) - {"subtitles"}
    if not shared or scan.media.duration_s < old_duration_s / 2:
        return False
    if all(old.streams[part]["data"] == scan.streams[part]["data"] for part in shared):
        return True
    if "picture" not in shared:
        return _sounds_match(old, path, scan)
    if not _pictures_match(old, path, scan):
        return False
    # Under a picture that never changes, such as a podcast's cover, only the sound tells recordings apart.
    return "sound" not in shared or _varies(old) or _sounds_match(old, path, scan)


def changed_parts(old: Signature, new: Signature) -> set[Part]:
    changed: set[Part] = set()
    for part in old.streams.keys() | new.streams.keys():
        before, after = old.streams.get(part), new.streams.get(part)
        is_kept = (
            before is not None
            and after is not None
            and (before["data"], before["form"]) == (after["data"], after["form"])
            and abs(before["start_s"] - after["start_s"]) < _SHIFT_S
            and abs(before["end_s"] - after["end_s"]) < _SHIFT_S
        )
        if not is_kept:
            changed.add(part)
    return changed


def _picture_times(scan: Scan, until_s: float) -> list[float]:
    """Key frames, which decode alone. A short clip may have only one, and that one black."""
    media = scan.media
    if not (media.width and media.height):
        return []
    keys_s = [time_s for time_s in scan.key_frames_s if time_s < until_s] or [0.0]
    times_s = [keys_s[len(keys_s) * (2 * at + 1) // (2 * _PICTURES)] for at in range(_PICTURES)]
    if len(keys_s) < _PICTURES and scan.frame_count * media.width * media.height <= _CHEAP_PIXELS:
        times_s.append(until_s / 2)
    return sorted(set(times_s))


def _thumbnails(path: Path, times_s: Sequence[float]) -> list[_Levels]:
    with open_media(path) as container:
        stream, scaler = picture_stream(container), VideoReformatter()
        frames = shown(container, stream, times_s) if stream else ()
        return [frame_picture(frame, (_SIDE, _SIDE), scaler) for frame in frames]


def _pictures_match(old: Signature, path: Path, scan: Scan) -> bool:
    def is_shown(time_s: float, text: str) -> bool:
        nearby = _thumbnails(path, [max(time_s + offset_s, 0) for offset_s in _NEARBY_S])
        return any(_look_alike(_levels(text), frame) for frame in nearby)

    return _nearly_all(is_shown(time_s, text) for time_s, text in old.pictures if time_s < scan.media.duration_s)


def _varies(signature: Signature) -> bool:
    """Whether it has two different pictures, neither of them blank."""
    pictures = [_levels(text) for _, text in signature.pictures]
    detailed = [picture for picture in pictures if picture.reshape(-1, 3).std(0).max() > 4 * _GRAIN]
    return any(not _look_alike(*pair) for pair in itertools.pairwise(detailed))


def _look_alike(first: _Levels, second: _Levels) -> bool:
    a, b = (picture.reshape(-1, 3).astype(np.float32) for picture in (first, second))
    contrast = np.sqrt(a.var(0).mean())
    difference = np.sqrt((a - b).var(0).mean())
    has_same_colours = np.abs((a - b).mean(0)).max() <= _COLOUR_SHIFT
    return bool(has_same_colours and difference <= _GRAIN + _SHARE_OF_CONTRAST * contrast)


def _sound_spans(until_s: float) -> list[Span]:
    length_s = min(_SOUND_S, 0.45 * until_s)
    return [Span(start_s, start_s + length_s) for start_s in (0, until_s / 2)]


def _spectrum(path: Path, span: Span) -> _Levels:
    """Decibels below the loudest, by quarter second and band, so that a change of volume changes nothing."""
    samples = np.concatenate([np.empty(0, np.float32), *unbroken(path, span)])
    steps = np.pad(samples, (0, -len(samples) % _STEP or _STEP)).reshape(-1, _STEP)
    if np.abs(steps).max() < _SILENT:
        return np.full((len(steps), len(_BAND_EDGES)), _RANGE_DB, np.uint8)
    power = np.abs(np.fft.rfft(steps)[:, :_TOP_BIN]) ** 2
    decibels = 10 * np.log10(np.add.reduceat(power, _BAND_EDGES.astype(int), axis=1) + 1e-12)
    below: _Levels = (decibels.max() - decibels).clip(0, _RANGE_DB).astype(np.uint8)
    return below


def _sounds_match(old: Signature, path: Path, scan: Scan) -> bool:
    def is_heard(span: Span, text: str) -> bool:
        apart = _spectrum(path, span).ravel().astype(np.float32) - _levels(text)
        return bool(np.sqrt(np.square(apart).mean()) <= _MOST_DB_APART)

    within = [sound for sound in old.sounds if sound[1] <= scan.media.duration_s]
    return _nearly_all(is_heard(Span(start_s, end_s), text) for start_s, end_s, text in within)


def _nearly_all(matches: Iterable[bool]) -> bool:
    listed = list(matches)
    return bool(listed) and sum(listed) >= 0.75 * len(listed)


def _text(levels: _Levels) -> str:
    return base64.b64encode(levels.tobytes()).decode()


def _levels(text: str) -> _Levels:
    return np.frombuffer(base64.b64decode(text), np.uint8)
