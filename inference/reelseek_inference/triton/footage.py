"""Requests for a run of a video's frames, whose answers differ in size and so travel as NumPy archives.

A plan is JSON: `times_s`, `window` and, with chunks, the decoder's other arguments. An answer holds `firsts` and
`vectors`, or `undecoded` with DALI's reason. A plan that comes alone is answered with the `codecs` that DALI reads.
"""

import io
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reelseek_inference.runtimes import decoded_codecs
from reelseek_inference.triton.batches import Arrays


def answer_plans(
    encoder: Any, runtime: str, plans: NDArray[Any], frames: NDArray[Any] | None, chunks: NDArray[Any] | None
) -> Arrays:
    given = chunks if frames is None else frames
    if given is None:
        answers = [{"codecs": np.array(decoded_codecs(runtime), str)}] * len(plans)
    else:
        answers = [_answer(encoder, row, **json.loads(plan)) for plan, row in zip(plans.flat, given, strict=True)]
    return {"answer": np.array([[_archived(answer)] for answer in answers], object)}


def _answer(encoder: Any, row: NDArray[Any], times_s: list[float], window: int, **coded: Any) -> Arrays:
    from reelseek_inference.footage import DecodingError, embed_footage  # torch, which a CPU's encoder can do without

    try:
        firsts, vectors = embed_footage(encoder, coded | {"chunks": list(row)} if coded else row, times_s, window)
    except DecodingError as error:
        return {"undecoded": np.array(str(error))}
    return {"firsts": firsts, "vectors": vectors}


def _archived(arrays: dict[str, Any]) -> bytes:
    with io.BytesIO() as file:
        np.savez(file, **arrays)
        return file.getvalue()
