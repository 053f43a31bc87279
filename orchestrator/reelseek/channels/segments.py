"""Timed vectors grouped into the segments that are searched."""

import bisect
import itertools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from reelseek.types import MAX_SEGMENT_S, Floats, Segment

_NEAREST_CAPTIONS = 24
_SHORTEST_SEGMENT_S = 15.0
_ANY_NUMBER = 2**31


def segments(
    vectors: Floats, edges_s: NDArray[np.float64], captions: Floats, *, most_repeats: int = _ANY_NUMBER
) -> Iterator[Segment]:
    """Cut where neighbouring frames differ most. A still picture that outlasts a segment is shared by several.

    If that would repeat more than `most_repeats` vectors, the longest stills stand only for their beginnings.
    """
    lengths_s = np.diff(edges_s)
    longest_s = MAX_SEGMENT_S * _most_parts(np.ceil(lengths_s / MAX_SEGMENT_S), most_repeats)
    cut_short = np.flatnonzero(lengths_s > longest_s).tolist()
    for first, end in itertools.pairwise(dict.fromkeys([0, *(last + 1 for last in cut_short), len(vectors)])):
        own_edges_s = edges_s[first : end + 1].copy()
        own_edges_s[-1] = min(own_edges_s[-1], own_edges_s[-2] + longest_s)
        yield from _unbroken(vectors[first:end], own_edges_s, captions)


def _most_parts(parts: NDArray[np.float64], most_repeats: int) -> int:
    """The most segments that one frame may have, when each needs `parts` of them."""

    def repeats(cap: int) -> int:
        return int((parts.clip(1, cap) - 1).sum())

    return bisect.bisect_right(range(1, most_repeats + 2), most_repeats, key=repeats)


def _unbroken(vectors: Floats, edges_s: NDArray[np.float64], captions: Floats) -> Iterator[Segment]:
    parts = [max(1, math.ceil(length_s / MAX_SEGMENT_S)) for length_s in np.diff(edges_s)]
    starts_s = (
        np.linspace(*ends, n, endpoint=False) for ends, n in zip(itertools.pairwise(edges_s), parts, strict=True)
    )
    vectors, edges_s = np.repeat(vectors, parts, axis=0), np.concatenate([*starts_s, edges_s[-1:]])
    alike = np.vecdot(vectors[:-1], vectors[1:])
    first = 0
    while first < len(vectors):
        earliest, beyond = np.searchsorted(edges_s, edges_s[first] + [_SHORTEST_SEGMENT_S, MAX_SEGMENT_S], "right")
        last = max(int(beyond) - 1, first + 1)
        if earliest < last < len(vectors):
            last = int(earliest + alike[earliest - 1 : last].argmin())
        # einsum, since BLAS would wake threads that then spin against the encoder's.
        matches = np.sort(np.einsum("fd,cd->fc", vectors[first:last], captions))[:, -_NEAREST_CAPTIONS:]
        yield Segment(vectors[first:last].astype(np.float16), edges_s[first : last + 1], matches.mean(1))
        first = last
