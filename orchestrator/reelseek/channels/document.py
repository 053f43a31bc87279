"""V-Agent's text: a video's description and transcript, in English, as one passage for the encoder of its pictures."""

import math
from collections.abc import Sequence

from reelseek.channels.protocol import Derived, Reached, Source, TextChannel
from reelseek.channels.translation import translated
from reelseek.llm.client import LanguageModels
from reelseek.types import Line, Medium, Part, Text

_LONGEST = 12_000  # characters; no encoder's recipe reads more


class Document(Derived):
    name = "document"
    medium: Medium = "visual"
    doubt = 0.0
    recipe = "document-1"
    reads: frozenset[Part] = frozenset({"sound", "subtitles", "language", "tags"})

    def __init__(self, made_from: Sequence[TextChannel], models: LanguageModels) -> None:
        self.made_from, self._models = made_from, models

    def extract(self, source: Source, reached: Reached) -> Text:
        video = source.stored
        written = [
            str(video.metadata[field])[:_LONGEST] for field in ("title", "description") if field in video.metadata
        ]
        if video.language != "en" and self._models.model("translation"):
            written = translated(self._models, written, lambda _: reached(0))
        said = video.lines["translation"] or video.lines["speech"]
        text = " ".join([*written, *(line.text for line in said)])[:_LONGEST]
        return Text([Line(0, math.inf, text)] if text.strip() else [])
