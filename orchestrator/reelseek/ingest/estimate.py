"""About how long some work would take, from doing a little of it and storing none."""

import contextlib
import math
import random
import time
from collections.abc import Callable, Iterable, Sequence

from reelseek.channels.protocol import Reached, Source
from reelseek.ingest.workers import run_each, unwatched

_SAMPLE = 8
_TRIAL_S = 5


class _EnoughError(Exception):
    pass


def estimate_s(sources: Sequence[Source], work: Callable[[Source, Reached], Iterable[object]]) -> float | None:
    """None if no video of the sample could be done."""

    def trial(sample: Sequence[Source], trial_s: float) -> float:
        """Seconds of video a second."""
        began, covered_s = time.monotonic(), [0.0] * len(sample)

        def attempt(number: int, _: Reached) -> None:
            def reached(time_s: float) -> None:
                covered_s[number] = time_s
                if time_s and time.monotonic() - began > trial_s:
                    raise _EnoughError

            with contextlib.suppress(_EnoughError):
                if not any(covered_s) or time.monotonic() - began < trial_s:
                    list(work(sample[number], reached))
                    covered_s[number] = sample[number].media.duration_s

        list(run_each("", dict.fromkeys(range(len(sample)), 1), attempt, unwatched))
        return sum(covered_s) / (time.monotonic() - began)

    if not sources:
        return 0
    chosen = random.Random(0).sample(sources, min(_SAMPLE, len(sources)))
    trial(chosen[:2], 0)  # loads the model
    rate = trial(chosen, _TRIAL_S)
    return math.ceil(sum(source.media.duration_s for source in sources) / rate) if rate else None
