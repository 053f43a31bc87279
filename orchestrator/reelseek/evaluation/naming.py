"""The videos that labels name: by id, path, end of a path, file name, or file name without its suffix."""

import copy
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from reelseek.evaluation.cases import Case, Label, Step
from reelseek.text import fold
from reelseek.types import Span, Video


class Names:
    def __init__(self, videos: Iterable[Video], folder: Path) -> None:
        """`folder` is the one that relative paths start from."""
        self._folder = folder
        self._by_name: dict[str, set[str]] = defaultdict(set)
        self._by_path: dict[str, str] = {}
        for video in videos:
            self._by_name[video.video_id].add(video.video_id)
            for path in video.paths:
                self._by_path[path] = video.video_id
                whole = PurePosixPath(fold(path))
                for parts in (whole.parts, whole.with_suffix("").parts):
                    for first in range(max(len(parts) - 4, 1), len(parts)):
                        self._by_name["/".join(parts[first:])].add(video.video_id)
        self.unknown: list[str] = []
        """One for each label that names no video, or several."""
        self.given: dict[str, str] = {}
        """What the labels call each video that they name."""

    def resolved(self, case: Case) -> Case:
        """A name that is not known stays, as a right answer that no search can give."""
        labels: dict[str, Label] = {}
        for name, label in case.labels.items():
            if video_id := self._find(name, case.folder):
                self.given.setdefault(video_id, name)
            else:
                self.unknown.append(name)
            same = labels.get(video_id or name, Label(label.relevance))
            labels[video_id or name] = Label(max(same.relevance, label.relevance), same.spans + label.spans)

        def cited(spans: dict[str, list[Span]]) -> dict[str, list[Span]]:
            return {self._find(name, case.folder) or name: times for name, times in spans.items()}

        return copy.replace(case, labels=labels, steps=[Step(step.text, cited(step.spans)) for step in case.steps])

    def _find(self, name: str, topic: str) -> str | None:
        path = PurePosixPath(name.replace("\\", "/"))
        if exact := self._by_path.get(os.path.realpath(self._folder / path)):
            return exact
        # A label may come from another machine, or name the transcript that lies beside the video.
        wholes = (path, path.with_suffix("")) if path.stem else ()
        ends = ["/".join(whole.parts[first:]) for whole in wholes for first in range(len(whole.parts))]
        for end in (*(f"{topic}/{end}" for end in ends if topic), *ends):
            if found := self._by_name.get(fold(end)):
                return next(iter(found)) if len(found) == 1 else None
        return None
