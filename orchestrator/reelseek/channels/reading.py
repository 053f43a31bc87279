"""Reading a video's text for the least work: a glance now and then, and a close look only at text that has changed."""

import copy
from dataclasses import astuple, dataclass

import numpy as np

from reelseek.engine.protocol import Engine
from reelseek.media.looks import Sight
from reelseek.text import tidy
from reelseek.types import Floats, Media, Pixels

_GLANCE, _WIDE_GLANCE, _CLOSE, _CLOSER, _FULL = 320, 480, 640, 1280, 1920
"""The longer side of a picture in which text is looked for. It is always read at the last."""
_OBLONG = 1.25  # a squarer box holds one character, or as often a wheel or a moon
_LEGIBLE = 14  # the height of a box in which the finder still tells lines apart
GLANCE_S = 2.5
_STEP_S = 1.0
_ALERT_S = 10.0  # subtitles come in runs, and some last a second
_REST_S = 0.1  # of video for each line read, which bounds the cost of a page that scrolls
_NOISE = 32  # levels of 255
_SMALL_PART = 0.3
_MARGIN = 6  # in a glance
_SURE = 0.85


@dataclass(frozen=True)
class Writing:
    """One line, and where it stands. `text` is empty if the line could not be read."""

    left: int
    top: int
    right: int
    bottom: int
    text: str = ""

    @property
    def height(self) -> int:
        return self.bottom - self.top


class Reader:
    """Is shown one video's frames in order."""

    def __init__(self, engine: Engine, media: Media) -> None:
        self._engine, self._media = engine, media
        self._native = max(media.width or 1, media.height or 1)
        self.pages: list[tuple[float, list[Writing]]] = []
        """Each time that was looked at, and what stood there."""
        self._due_s = min(_STEP_S, media.duration_s) / 2  # many videos fade in from black
        self._alert_until_s = _STEP_S
        self._passed: Sight | None = None
        self._side = _GLANCE
        self._last_glance: Pixels | None = None
        self._read_glance: Pixels | None = None
        self._last_picture: Pixels | None = None
        self._lines: list[Writing] = []
        self._settled = self.has_text = False

    def see(self, sight: Sight) -> None:
        self.catch_up(sight.time_s)
        self._passed = sight
        if sight.time_s >= self._due_s:
            self._look(sight)

    def catch_up(self, time_s: float) -> None:
        """In a screen recording, a frame that came too early to be looked at can stay up for minutes."""
        if self._passed and time_s > self._due_s and (time_s - self._passed.time_s > _STEP_S or self._is_last(time_s)):
            self._look(self._passed)

    def _is_last(self, time_s: float) -> bool:
        """Whether the video ends with no frame looked at."""
        return not self.pages and time_s >= self._media.duration_s

    def _look(self, sight: Sight) -> None:
        glance, read = sight.picture(self._size(_GLANCE)), 0
        is_still = self._last_glance is not None and not _differ(glance, self._last_glance)
        if not (is_still and self._settled):
            # A picture that stays is worth one look for smaller text. So, every other time, is a large picture.
            is_wide = self._native >= _CLOSER and (sight.time_s < self._alert_until_s or len(self.pages) % 2)
            side = max(self._side, (_CLOSER if self._lines else _CLOSE) if is_still else _WIDE_GLANCE * is_wide)
            is_closer = self._size(side) != self._size(self._side)
            if is_closer or not (is_still or self._moves_beside_text(sight, glance)):
                read, self._read_glance = self._read(sight, side, glance), glance
            self._last_glance, self._settled = glance, is_still
        lines = [line for line in self._lines if line.text]
        self.has_text |= bool(lines)
        self.pages.append((sight.time_s, lines))
        self._alert_until_s = sight.time_s + _ALERT_S if lines else self._alert_until_s
        step_s = max(_STEP_S, read * _REST_S) if sight.time_s < self._alert_until_s else GLANCE_S
        self._passed, self._due_s = None, max(self._due_s + step_s, sight.time_s + step_s / 2)

    def _moves_beside_text(self, sight: Sight, glance: Pixels) -> bool:
        """Whether all that has changed is a small part with no text in it, such as the speaker beside a slide."""
        if self._read_glance is None or not any(line.text for line in self._lines):
            return False
        rows, columns, _ = np.nonzero(_difference(glance, self._read_glance) > _NOISE)
        if not len(rows):
            return True
        corners = [[columns.min() - _MARGIN, rows.min() - _MARGIN], [columns.max() + _MARGIN, rows.max() + _MARGIN]]
        shares = np.clip(np.divide(corners, self._size(_GLANCE)), 0, 1)
        left, top, right, bottom = (shares * self._size(_FULL)).flat
        touched = (
            one.left < right and left < one.right and one.top < bottom and top < one.bottom for one in self._lines
        )
        if np.prod(shares[1] - shares[0]) > _SMALL_PART or any(touched):
            return False
        left, top, right, bottom = (shares * (size := self._size(self._side))).astype(int).flat
        return not len(self._engine.find_text(np.ascontiguousarray(sight.picture(size)[top:bottom, left:right])))

    def _read(self, sight: Sight, side: int, glance: Pixels) -> int:
        """Bring the lines up to date, and return how many had to be read."""
        boxes = self._find(sight, side, glance)
        if not len(boxes):
            self._lines, self._side = [], _GLANCE
            return 0
        picture = sight.picture(self._size(_FULL))
        places = [Writing(*box.min(0).astype(int).tolist(), *box.max(0).astype(int).tolist()) for box in boxes]
        known = [self._unchanged(place, picture) for place in places]
        fresh = [at for at, line in enumerate(known) if line is None]
        for at, (text, chance) in zip(
            fresh, self._engine.read_text(picture, boxes[fresh]) if fresh else (), strict=True
        ):
            is_text = chance >= _SURE and sum(map(str.isalnum, text)) > 1
            known[at] = copy.replace(places[at], text=tidy(text) if is_text else "")
        self._lines, self._last_picture = [line for line in known if line], picture
        if not any(line.text for line in self._lines):
            self._side = _GLANCE
        return len(fresh)

    def _find(self, sight: Sight, side: int, glance: Pixels) -> Floats:
        """Boxes in the full picture, from the smallest picture in which they are legible."""
        size, full = self._size(side), self._size(_FULL)
        found = self._engine.find_text(glance if side == _GLANCE else sight.picture(size))
        boxes: Floats = found * np.divide(full, size, dtype=np.float32)
        widths, heights = np.linalg.norm(boxes[:, [1, 3]] - boxes[:, :1], axis=2).T
        is_line = np.maximum(widths, heights) > _OBLONG * np.minimum(widths, heights)
        if not is_line.any():
            return found[:0]
        share = np.quantile(np.minimum(widths, heights)[is_line], 0.25) / max(full)
        self._side = next((wider for wider in (_CLOSE, _CLOSER) if wider * share >= _LEGIBLE), _FULL)
        return self._find(sight, self._side, glance) if self._size(self._side) > size else boxes[is_line]

    def _unchanged(self, place: Writing, picture: Pixels) -> Writing | None:
        within = slice(place.top, place.bottom), slice(place.left, place.right)
        if self._last_picture is None or _differ(picture[within], self._last_picture[within]):
            return None
        return next((old for old in self._lines if _in_one_place(old, place)), None)

    def _size(self, side: int) -> tuple[int, int]:
        """Only a picture that is smaller than a glance is enlarged."""
        scale = max(min(side, self._native), _GLANCE) / self._native
        return max(round((self._media.width or 1) * scale), 8), max(round((self._media.height or 1) * scale), 8)


def _differ(a: Pixels, b: Pixels) -> bool:
    return bool(_difference(a, b).max(initial=0) > _NOISE)


def _difference(a: Pixels, b: Pixels) -> Pixels:
    difference: Pixels = np.maximum(a, b) - np.minimum(a, b)
    return difference


def _in_one_place(a: Writing, b: Writing) -> bool:
    return all(abs(x - y) <= a.height / 3 for x, y in zip(astuple(a)[:4], astuple(b)[:4], strict=True))
