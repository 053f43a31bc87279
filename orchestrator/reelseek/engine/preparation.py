"""One line on stderr for a model that is being downloaded and converted."""

import contextlib
from collections.abc import Callable, Iterator

from rich import filesize
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from reelseek.core.console import STDERR

type ShowDownload = Callable[[int, int], None]
"""Takes the bytes that are here, and the model's size. Once they are equal, the model is being converted."""


def preparation_line(model: str) -> contextlib.AbstractContextManager[ShowDownload]:
    return _live_line(model) if STDERR.is_terminal else _logged_line(model)


@contextlib.contextmanager
def _live_line(model: str) -> Iterator[ShowDownload]:
    name = TextColumn("{task.description}", markup=False)
    step = TextColumn("{task.fields[step]:<11}")
    columns = (name, step, BarColumn(12), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=STDERR, refresh_per_second=2, redirect_stdout=False) as display:
        task = display.add_task(model, total=None, step="")

        def show(done_bytes: int, total_bytes: int) -> None:
            # The bar is full, and its clock stops, only when the conversion has ended too.
            share = min(done_bytes / total_bytes, 0.99)
            step = "downloading" if done_bytes < total_bytes else "converting"
            display.update(task, description=_label(model, total_bytes), total=1, completed=share, step=step)

        yield show
        display.update(task, total=1, completed=1, step="ready")


@contextlib.contextmanager
def _logged_line(model: str) -> Iterator[ShowDownload]:
    is_logged = False

    def show(done_bytes: int, total_bytes: int) -> None:
        nonlocal is_logged
        if not is_logged:
            STDERR.out(f"Preparing {_label(model, total_bytes)}. This happens once.", highlight=False)
        is_logged = True

    yield show


def _label(model: str, total_bytes: int) -> str:
    return f"{model} ({filesize.decimal(total_bytes)})"
