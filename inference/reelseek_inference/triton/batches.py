"""Many requests as one forward pass, in which a bad request fails alone."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Arrays = dict[str, NDArray[Any]]
type Run = Callable[..., Arrays]


def together(run: Run, requests: Sequence[Arrays]) -> list[Arrays | Exception]:
    """Each request's outputs, or its error. Requests whose rows have the same shapes share a call of `run`."""
    groups: dict[frozenset[object], list[int]] = {}
    for at, inputs in enumerate(requests):
        groups.setdefault(frozenset((name, array.shape[1:]) for name, array in inputs.items()), []).append(at)
    replies: dict[int, Arrays | Exception] = {}
    for members in groups.values():
        replies.update(zip(members, _joined(run, [requests[at] for at in members]), strict=True))
    return [replies[at] for at in range(len(requests))]


def alone(run: Run, inputs: Arrays) -> Arrays | Exception:
    try:
        return run(**inputs)
    except Exception as error:  # raised from `execute`, it would fail every request in the batch
        return error


def _joined(run: Run, requests: Sequence[Arrays]) -> list[Arrays | Exception]:
    if len(requests) > 1 and (names := list(requests[0])):
        outputs = alone(run, {name: np.concatenate([inputs[name] for inputs in requests]) for name in names})
        if not isinstance(outputs, Exception):
            bounds = itertools.pairwise([0, *itertools.accumulate(len(inputs[names[0]]) for inputs in requests)])
            return [{name: array[first:last] for name, array in outputs.items()} for first, last in bounds]
    return [alone(run, inputs) for inputs in requests]
