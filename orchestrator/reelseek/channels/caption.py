"""What a vision model sees in each scene of a video that has no description."""

import copy

from reelseek.channels.passages import sentences_of
from reelseek.channels.protocol import Derived, Reached, Source, TextChannel
from reelseek.errors import ModelError
from reelseek.llm import content
from reelseek.llm.client import LanguageModels
from reelseek.media.looks import looks, sights
from reelseek.media.pictures import jpeg, within
from reelseek.media.sampling import Sample, samples
from reelseek.text import tidy
from reelseek.types import Line, Medium, Part, Text

_SCENE_S = 15.0
_LOOK_EVERY_S = 2.5
_SIDE = 512
_MOST_TOKENS = 60


class Caption(Derived):
    name = "caption"
    medium: Medium = "text"
    doubt = 0.0
    reads: frozenset[Part] = frozenset({"picture", "tags"})

    def __init__(self, description: TextChannel, models: LanguageModels) -> None:
        self.made_from, self._models = [description], models
        self.recipe = f"caption-1:{models.model('caption')}"

    def extract(self, source: Source, reached: Reached) -> Text:
        media = source.media
        if not (media.width and media.height) or source.stored.metadata.get("description"):
            return Text([])
        if not self._models.model("caption"):
            raise ModelError("captions need a vision model. Set REELSEEK_LLM_URL and REELSEEK_LLM_CAPTION_MODEL.")
        seen = looks(sights(source.paths[0], max_gap_s=_LOOK_EVERY_S), size=within(media.width, media.height, _SIDE))
        scenes: list[Line] = []
        for scene in self._models.each(
            self._described, samples(seen, duration_s=media.duration_s, interval_s=_SCENE_S)
        ):
            if scenes and scene.text in ("", scenes[-1].text):
                scene = copy.replace(scenes.pop(), end_s=scene.end_s)
            scenes.append(scene)
            reached(scene.end_s)
        return Text([copy.replace(scene, text=text) for scene in scenes for text in sentences_of(scene.text)])

    async def _described(self, scene: Sample) -> Line:
        """With no text for a picture that is still the one before."""
        shown = [] if scene.pixels is None else [content.picture(jpeg(scene.pixels))]
        text = await self._models.tell("caption", "caption", shown, _MOST_TOKENS) if shown else ""
        return Line(round(scene.start_s, 2), round(scene.end_s, 2), tidy(text))
