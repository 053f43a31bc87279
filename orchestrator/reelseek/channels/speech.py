"""What is said: from subtitles where they cover the speech, and from Whisper elsewhere."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from reelseek.channels.passages import passages
from reelseek.channels.protocol import Reached, Source, digest_of
from reelseek.channels.windows import Window, speech_windows
from reelseek.engine.protocol import Engine
from reelseek.errors import ModelError
from reelseek.media import subtitles
from reelseek.text import terms
from reelseek.types import Line, Medium, Span, Text

_COVERED = 0.6
BATCH = 4  # the decoder holds about 200 MB for each window


class Speech:
    name = "speech"
    medium: Medium = "text"
    doubt = 0.0

    def __init__(self, engine: Engine, model: str) -> None:
        self._engine, self._model = engine, model
        # The model's name stands for its weights here, so that silent or subtitled videos need no download.
        self.recipe = f"speech-1:{model}"

    def digest(self, source: Source) -> str:
        return digest_of(source.beside(*subtitles.SUFFIXES))

    def extract(self, source: Source, reached: Reached) -> Text:
        path = source.paths[0]
        beside = [subtitles.sidecar_track(file.path, file.labels) for file in source.beside(*subtitles.SUFFIXES)]
        track = _dialogue(beside, subtitles.embedded_tracks(path))
        cues = track.lines if track else []
        windows = speech_windows(path, self._engine, reached) if source.media.has_audio else ()
        heard, language = self._listen(windows, cues, track.language if track else None)
        lines = sorted([*cues, *(line for line in heard if not _repeats(line, cues))], key=lambda line: line.start_s)
        # The transcript is one track; a translation or forced track beside the video can still be searched.
        others = [other.lines for other in beside if other.lines != cues]
        return Text(list(dict.fromkeys(itertools.chain(*map(passages, [lines, *others])))), lines, language)

    def _listen(
        self, windows: Iterable[Window], cues: Sequence[Line], labelled: str | None
    ) -> tuple[list[Line], str | None]:
        """What is said where `cues` leave it out, and the language most spoken."""
        covered: list[Window] = []
        shown = _shown(cues)

        def uncovered() -> Iterator[Window]:
            for window in windows:
                if _share_within(window.spans, shown) < _COVERED:
                    yield window
                elif not covered:
                    covered.append(window)

        lines: list[Line] = []
        spoken: Counter[str] = Counter()
        for batch in itertools.batched(uncovered(), BATCH):
            usual = spoken.most_common(1)[0][0] if spoken else None
            results = self._engine.transcribe(self._model, [window.audio for window in batch], usual)
            for window, (language, found) in zip(batch, results, strict=True):
                lines += map(window.placed, found)
                spoken.update({language: len(window.audio)} if found else {})
        if spoken:
            return lines, spoken.most_common(1)[0][0]
        if covered and not labelled:
            with contextlib.suppress(ModelError):  # the subtitles are of use even if their language stays unknown
                return lines, self._engine.transcribe(self._model, [covered[0].audio], None)[0][0]
        return lines, labelled


def _dialogue(beside: Sequence[subtitles.Track], inside: Sequence[subtitles.Track]) -> subtitles.Track | None:
    """The first track, sidecars before embedded ones, that is about as full as the fullest."""
    tracks = [track for track in (*beside, *inside) if track.lines and not track.partial]
    lengths_s = [sum(line.length_s for line in track.lines) for track in tracks]
    return next((track for track, full in zip(tracks, lengths_s, strict=True) if full >= 0.8 * max(lengths_s)), None)


def _shown(cues: Sequence[Line]) -> np.typing.NDArray[np.float64]:
    """The start and end of each cue, cut so that none overlaps the one before."""
    ends_s = np.maximum.accumulate([0.0, *(cue.end_s for cue in cues)])
    return np.stack([np.maximum([cue.start_s for cue in cues], ends_s[:-1]), ends_s[1:]])


def _share_within(spans: Sequence[Span], shown: np.typing.NDArray[np.float64]) -> float:
    shared_s = sum(np.ptp(shown.clip(span.start_s, span.end_s), axis=0).sum() for span in spans)
    return float(shared_s / sum(span.length_s for span in spans))


def _repeats(line: Line, cues: Sequence[Line]) -> bool:
    """Whether the subtitles shown at the time already have most of the line's words."""
    said = set(terms(line.text))
    shown = {term for cue in cues if cue.shared_s(line) for term in terms(cue.text)}
    return len(said & shown) > 0.7 * len(said)
