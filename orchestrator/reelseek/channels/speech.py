"""What is said: from subtitles in the language spoken where they cover the speech, and from Whisper elsewhere."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from reelseek.channels.passages import passages
from reelseek.channels.protocol import Reached, Source, digest_of
from reelseek.channels.windows import Window, speech_windows
from reelseek.engine.protocol import Engine
from reelseek.errors import ModelError
from reelseek.media import subtitles
from reelseek.text import language_code, terms
from reelseek.types import Line, Medium, Part, Span, Text

_COVERED = 0.6
_VERBATIM = 0.5
BATCH = 4  # the decoder holds about 200 MB for each window


class _Sample(NamedTuple):
    """What Whisper makes of the first speech."""

    language: str
    lines: list[Line]


class Speech:
    name = "speech"
    medium: Medium = "text"
    doubt = 0.0
    reads: frozenset[Part] = frozenset({"sound", "subtitles", "language"})

    def __init__(self, engine: Engine, model: str) -> None:
        self._engine, self._model = engine, model
        # The model's name stands for its weights here, so that silent or subtitled videos need no download.
        self.recipe = f"speech-1:{model}"
        self.settings: Mapping[str, Any] = {"speech_model": model}

    def digest(self, source: Source) -> str:
        sidecars = source.beside(*subtitles.SUFFIXES)
        has_choice = len({sidecar.labels for sidecar in sidecars}) > 1
        return digest_of(sidecars, *(["chosen by language"] if has_choice else []))

    def extract(self, source: Source, reached: Reached) -> Text:
        path = source.paths[0]
        beside = [subtitles.sidecar_track(file.path, file.labels) for file in source.beside(*subtitles.SUFFIXES)]
        tracks = [track for track in (*beside, *subtitles.embedded_tracks(path)) if track.lines]
        windows = speech_windows(path, self._engine, reached) if source.media.has_audio else iter(())
        first = list(itertools.islice(windows, 1))
        candidates = _full_tracks(tracks)

        stated = language_code(str(source.supplied.get("language") or ""))
        sample = self._sample(first[0]) if first and candidates and not stated else None
        track = _in_language_spoken(candidates, stated, sample, has_speech=bool(first))
        cues = track.lines if track else []
        heard, most_spoken = self._listen(itertools.chain(first, windows), cues)
        lines = sorted([*cues, *(line for line in heard if not _repeats(line, cues))], key=lambda line: line.start_s)

        language = most_spoken or (track and track.language) or (sample and sample.language) or None
        # The transcript is one track. Translations and forced tracks can still be searched.
        others = dict.fromkeys(tuple(other.lines) for other in tracks if other.lines != cues)
        return Text(_passages(lines), lines, language, other_tracks=list(map(_passages, others)))

    def _sample(self, window: Window) -> _Sample | None:
        """None where Whisper cannot be had, or hears nothing. The subtitles are of use all the same."""
        try:
            ((language, found),) = self._engine.transcribe(self._model, [window.audio], None)
        except ModelError:
            return None
        return _Sample(language, list(map(window.placed, found))) if found else None

    def _listen(self, windows: Iterable[Window], cues: Sequence[Line]) -> tuple[list[Line], str | None]:
        """What is said where `cues` leave it out, and the language most spoken there."""
        shown = _shown(cues)
        uncovered = (window for window in windows if _share_within(window.spans, shown) < _COVERED)
        lines: list[Line] = []
        spoken: Counter[str] = Counter()
        for batch in itertools.batched(uncovered, BATCH):
            usual = spoken.most_common(1)[0][0] if spoken else None
            results = self._engine.transcribe(self._model, [window.audio for window in batch], usual)
            for window, (language, found) in zip(batch, results, strict=True):
                lines += map(window.placed, found)
                spoken.update({language: len(window.audio)} if found else {})
        return lines, spoken.most_common(1)[0][0] if spoken else None


def _passages(lines: Iterable[Line]) -> list[Line]:
    return list(dict.fromkeys(passages(lines)))


def _full_tracks(tracks: Sequence[subtitles.Track]) -> list[subtitles.Track]:
    """Those that hold the dialogue, and are about as full as the fullest in their language."""
    dialogue = [track for track in tracks if not track.partial]

    def length_s(track: subtitles.Track) -> float:
        return sum(line.length_s for line in track.lines)

    def fullest_s(language: str | None) -> float:
        return max(length_s(track) for track in dialogue if language in (None, track.language))

    return [track for track in dialogue if length_s(track) >= 0.8 * fullest_s(track.language)]


def _in_language_spoken(
    tracks: Sequence[subtitles.Track], stated: str | None, sample: _Sample | None, *, has_speech: bool
) -> subtitles.Track | None:
    """The first track that has the words heard, or else their language's label, or else no label.

    There is none if every track is a translation of speech that Whisper can take down instead.
    """
    spoken = stated or (sample.language if sample else None)
    verbatim = [track for track in tracks if sample and _share_shown(sample.lines, track.lines) >= _VERBATIM]
    labelled = [track for track in tracks if spoken and track.language == spoken]
    unlabelled = [track for track in tracks if track.language is None]
    last_resort = [] if spoken and has_speech else tracks
    return next(itertools.chain(verbatim, labelled, unlabelled, last_resort), None)


def _shown(cues: Sequence[Line]) -> np.typing.NDArray[np.float64]:
    """The start and end of each cue, cut so that none overlaps the one before."""
    ends_s = np.maximum.accumulate([0.0, *(cue.end_s for cue in cues)])
    return np.stack([np.maximum([cue.start_s for cue in cues], ends_s[:-1]), ends_s[1:]])


def _share_within(spans: Sequence[Span], shown: np.typing.NDArray[np.float64]) -> float:
    shared_s = sum(np.ptp(shown.clip(span.start_s, span.end_s), axis=0).sum() for span in spans)
    return float(shared_s / sum(span.length_s for span in spans))


def _repeats(line: Line, cues: Sequence[Line]) -> bool:
    return _share_shown([line], cues) > 0.7


def _share_shown(lines: Sequence[Line], cues: Sequence[Line]) -> float:
    """How many of the lines' words the subtitles shown at the time have."""
    said = {term for line in lines for term in terms(line.text)}
    shown = {term for cue in cues if any(map(cue.shared_s, lines)) for term in terms(cue.text)}
    return len(said & shown) / max(len(said), 1)
