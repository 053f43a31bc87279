"""A bar for each step of indexing, with the time left. In a log, a line now and then instead."""

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator

from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TimeRemainingColumn
from typer import Exit

from reelseek.cli.output import warn
from reelseek.core.console import STDERR
from reelseek.text import clock

_LOG_EVERY_S = 30


@contextlib.contextmanager
def bars() -> Iterator[Callable[[str, float, float], None]]:
    columns = (
        "{task.description:<12}",
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    display = Progress(
        *columns, console=STDERR, disable=not STDERR.is_terminal, refresh_per_second=2, speed_estimate_period=300
    )
    tasks: dict[str, TaskID] = {}
    logged = time.monotonic()

    def update(step: str, done: float, total: float) -> None:
        nonlocal logged
        if step == "models":  # each has a line of its own
            return
        if step not in tasks:
            tasks[step] = display.add_task(step, total=total)
        display.update(tasks[step], completed=done)
        left_s = display.tasks[tasks[step]].time_remaining
        if display.disable and left_s and time.monotonic() - logged > _LOG_EVERY_S:
            logged = time.monotonic()
            warn(f"{step}: {math.floor(100 * done / total)}%, {clock(left_s)} left")

    with contextlib.nullcontext() if display.disable else display:
        yield update


@contextlib.contextmanager
def resumable() -> Iterator[Callable[[str, float, float], None]]:
    """Bars for work that Ctrl-C does not lose."""
    try:
        with contextlib.redirect_stdout(sys.stderr), bars() as progress:  # Ray prints its warnings
            yield progress
    except KeyboardInterrupt:
        warn("Stopped. Finished work is kept; run the command again to go on.")
        raise Exit(130) from None
