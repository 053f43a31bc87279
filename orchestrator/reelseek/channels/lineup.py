"""Every channel, set up as the settings say."""

from collections.abc import Collection, Iterable

from reelseek.channels.caption import Caption
from reelseek.channels.description import Description
from reelseek.channels.document import Document
from reelseek.channels.protocol import Channel
from reelseek.channels.reading import GLANCE_S
from reelseek.channels.screen import Screen
from reelseek.channels.sound import Sound
from reelseek.channels.speech import Speech
from reelseek.channels.translation import Translation
from reelseek.channels.visual import Visual
from reelseek.engine.protocol import Engine
from reelseek.errors import UsageError
from reelseek.llm.client import LanguageModels
from reelseek.settings import Settings, split_names


def lineup(
    settings: Settings, engine: Engine, models: LanguageModels, wanted: Collection[str] | None = None
) -> list[Channel]:
    """Those wanted and those that they are made from, or else all. The cheapest come first, to be of use early."""
    description, screen, speech = Description(), Screen(engine), Speech(engine, settings.speech_model)
    visual = Visual(engine, settings.frame_interval_s, exact=settings.exact_frames, video_frames=settings.video_frames)
    if wanted and screen.name in wanted and settings.frame_interval_s <= GLANCE_S:
        visual.watcher = screen.watch
    translation = Translation(speech, models, engine, settings.speech_model)
    derived = translation, Caption(description, models), Document([description, speech, translation], models)
    every: list[Channel] = [description, visual, Sound(engine), screen, speech, *derived]
    chosen = [channel for channel in every if wanted is None or channel.name in wanted]
    needed = [other for channel in derived if channel in chosen for other in channel.made_from]
    return [channel for channel in every if channel in chosen or channel in needed]


def channel_names(given: str | Iterable[str], known: Collection[str]) -> list[str]:
    names = [name.lower() for name in split_names(given)]
    if not names or (unknown := [name for name in names if name not in known]):
        problem = f"there is no channel called {unknown[0]!r}" if names else "no channel is named"
        raise UsageError(f"{problem}. The channels are {', '.join(known)}.")
    return names
