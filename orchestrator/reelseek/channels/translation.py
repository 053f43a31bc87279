"""What is said, in English: by the language model if one is named, and otherwise by Whisper."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath

from reelseek.channels.passages import passages
from reelseek.channels.protocol import Derived, Reached, Source, TextChannel
from reelseek.channels.speech import BATCH
from reelseek.channels.windows import speech_windows
from reelseek.engine.protocol import Engine
from reelseek.errors import InputError, ModelError
from reelseek.llm import content
from reelseek.llm.client import Account, LanguageModelError, LanguageModels, Shape
from reelseek.text import tidy
from reelseek.types import Line, Medium, Part, Text

# These were tuned on transcription alone. Asked to translate, they answer in the language spoken.
_CANNOT_TRANSLATE = re.compile(r"turbo|distil|\.en$", re.I)
_LINES_A_CALL = 20


class Translated(Shape):
    line: int
    english: str


class Translations(Shape):
    lines: list[Translated]


class Translation(Derived):
    name = "translation"
    medium: Medium = "text"
    doubt = 0.0
    reads: frozenset[Part] = frozenset({"sound", "subtitles", "language"})

    def __init__(self, speech: TextChannel, models: LanguageModels, engine: Engine, whisper: str) -> None:
        self.made_from, self._models, self._engine, self._whisper = [speech], models, engine, whisper
        self.recipe = f"translation-1:{models.model('translation') or whisper}"

    def extract(self, source: Source, reached: Reached) -> Text:
        said = source.stored.lines["speech"]
        if source.stored.language == "en" or not said:
            return Text([])
        if self._models.model("translation"):
            english = translated(self._models, [line.text for line in said], lambda at: reached(said[at].end_s))
            lines = [Line(line.start_s, line.end_s, text) for line, text in zip(said, english, strict=True) if text]
        elif not (lines := list(self._heard(source, reached))):
            raise InputError("Whisper hears nothing in it to translate. Name a language model, which reads subtitles.")
        return Text(list(dict.fromkeys(passages(lines))), lines)

    def _heard(self, source: Source, reached: Reached) -> Iterator[Line]:
        if _CANNOT_TRANSLATE.search(PurePath(self._whisper).name):
            raise ModelError(f"{self._whisper} cannot translate. Name a language model, or another speech model.")
        windows = speech_windows(source.paths[0], self._engine, reached)
        for batch in itertools.batched(windows, BATCH):
            results = self._engine.transcribe(self._whisper, [window.audio for window in batch], None, True)
            for window, (_, found) in zip(batch, results, strict=True):
                yield from map(window.placed, found)


def translated(models: LanguageModels, texts: Sequence[str], reached: Callable[[int], None]) -> list[str]:
    """One for each text. `reached` is told the number of the last that is done."""

    async def part(first: int) -> list[str]:
        asked = dict(enumerate(texts[first : first + _LINES_A_CALL], 1))
        given = content.data(lines=[{"line": number, "text": text} for number, text in asked.items()])
        reply = await models.ask("translation", "translate", [given], Translations, Account())
        if [one.line for one in reply.lines] != list(asked):
            raise LanguageModelError("the model did not return the lines that it was given.")
        return [tidy(one.english) for one in reply.lines]

    english: list[str] = []
    for lines in models.each(part, range(0, len(texts), _LINES_A_CALL)):
        english += lines
        reached(len(english) - 1)
    return english
