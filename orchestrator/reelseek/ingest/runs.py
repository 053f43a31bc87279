"""Doing the work that is due, here or elsewhere, while the vector index follows."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from reelseek.channels.protocol import Reached, Source
from reelseek.errors import ReelseekError
from reelseek.ingest.stages import Stages
from reelseek.ingest.workers import Progress, run_each
from reelseek.store.vectors.protocol import VectorIndex, try_sync

_SYNC_EVERY_S = 60

type Due = Mapping[Stages, Sequence[Source]]
type Outcome = tuple[Stages, int, ReelseekError | None]
type Runner = Callable[[Due, Progress], Iterator[Outcome]]
"""Does and stores the work, and yields each channel and video as it ends."""


def here(due: Due, progress: Progress) -> Iterator[Outcome]:
    """A channel at a time, so that the cheap ones make the library of use early."""

    def run(stages: Stages, sources: Mapping[int, Source], key: int, reached: Reached) -> None:
        stages.run(sources[key], reached)

    for stages, sources in due.items():
        lengths_s = {source.key: source.media.duration_s for source in sources}
        job = partial(run, stages, {source.key: source for source in sources})
        yield from ((stages, key, error) for key, _, error in run_each(stages.channel.name, lengths_s, job, progress))


def failures(
    vectors: VectorIndex, due: Due, runner: Runner, progress: Progress
) -> Iterator[tuple[Stages, int, ReelseekError]]:
    """Do it all, and yield what fails."""
    left, synced = {stages: len(sources) for stages, sources in due.items()}, dict.fromkeys(due, time.monotonic())
    for stages, key, error in runner(due, progress):
        if error:
            stages.fail(key, error)
            yield stages, key, error
        left[stages] -= 1
        if not left[stages] or time.monotonic() - synced[stages] > _SYNC_EVERY_S:
            sync(vectors, stages)
            synced[stages] = time.monotonic()


def sync(vectors: VectorIndex, stages: Stages) -> None:
    if stages.generation:
        try_sync(vectors, stages.generation)
