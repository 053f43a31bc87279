"""Answers and summaries in the videos' own words, for when there is no language model."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from reelseek.agents.steps import Note
from reelseek.replies import Citation, Result
from reelseek.store.catalog.contents import Sentence
from reelseek.text import clock, inert, shortened
from reelseek.types import MAX_SEGMENT_S, Hit, Span, Video

_LINE = 160
_ENOUGH = 200  # bytes of a quotation, after which the next sentence is not added
_LONGEST_ANSWER = 640
_ODDS_BEHIND = 1.5
_PAUSE_S = 3.0

type Sentences = Callable[[str, Span], list[Sentence]]
"""Gives the text of a video, by its id, that touches a span."""


def as_result(hit: Hit) -> Result:
    """With a quotation as its summary, unless a model has written one."""
    if isinstance(hit, Result):
        return hit
    text = next((evidence.text for evidence in hit.evidence if evidence.text), None)
    summary = _quoted(text, _LINE) if text else f"The {hit.evidence[0].subject} at {clock(hit.start_s)}."
    return Result(**vars(hit), summary=summary)


def answer(sentences: Sentences, hits: Sequence[Hit], *, each: bool) -> list[Note]:
    """The best matches' words, while the answer stays short; or with `each`, every good match's."""
    good = [hit for hit in hits if hit.is_good]
    notes: list[Note] = []
    for hit in good:
        note = _at(sentences, hit)
        longer = sum(len(one.text) + 5 for one in (*notes, note)) > _LONGEST_ANSWER
        if each or not notes or (not longer and len(notes) < 3 and _odds(hit) > _odds(good[0]) - _ODDS_BEHIND):
            notes.append(note)
    return notes


def summary(found: Sequence[Sentence], video: Video, count: int) -> Iterator[Note]:
    """From each of `count` parts of the video, the sentence that is most like the rest."""
    timed = own_words(found)
    for part in np.array_split(np.arange(len(timed)), min(count, len(timed))) if timed else ():
        best = _most_typical([timed[at] for at in part])
        yield _note(video, best, best.text)
    if not timed:
        described = str(video.metadata.get("description", "")) or None
        yield _note(video, Span(0, video.duration_s), described, "has no words to quote.")


def own_words(sentences: Sequence[Sentence]) -> list[Sentence]:
    """What is said; or where nothing is, what is written. Never a translation, or a model's caption."""
    own = [sentence for sentence in sentences if not sentence.track]
    said, written = ([one for one in own if one.channel == channel] for channel in ("speech", "screen"))
    return said or written


def _at(sentences: Sentences, hit: Hit) -> Note:
    best = next((one for one in hit.evidence if one.text and one.is_good), None)
    if best is None or best.text is None:
        return _note(hit, hit, None, "shows a match.")
    nearby = sentences(hit.video_id, Span(best.start_s, best.end_s + MAX_SEGMENT_S))
    own = [sentence for sentence in nearby if sentence.channel == best.channel and sentence.end_s < math.inf]
    matched = [sentence for sentence in own if sentence.text in best.text and sentence.start_s < best.end_s]
    if not matched:  # a title or a description
        return _note(hit, hit, best.text)
    # A quotation keeps to one track of subtitles, and so to one language.
    track = max(matched, key=lambda sentence: len(sentence.text)).track
    own = [sentence for sentence in own if sentence.track == track]
    said = [sentence for sentence in matched if sentence.track == track][:2]
    # What matches a question is often the question being put, and the answer comes next.
    for sentence in (later for later in own if later.start_s >= said[-1].end_s - 0.05 and later not in said):
        enough = sum(len(one.text.encode()) for one in said) >= _ENOUGH and not said[-1].text.endswith(("?", "？", "؟"))
        if enough or sentence.start_s - said[-1].end_s > _PAUSE_S or sentence.end_s - said[0].start_s > MAX_SEGMENT_S:
            break
        said.append(sentence)
    text = " ".join(sentence.text for sentence in said)
    return _note(hit, Span(said[0].start_s, said[-1].end_s), text)


def _note(video: Hit | Video, span: Span, text: str | None, otherwise: str = "") -> Note:
    citation = Citation(span.start_s, span.end_s, video.video_id, video.path, video.title, text)
    place = f"{inert(shortened(video.title, 60))} at {clock(span.start_s)}"
    return Note(f"{place}: {_quoted(text, 3 * _LINE)}" if text else f"{place} {otherwise}", citation)


def _most_typical(sentences: Sequence[Sentence]) -> Sentence:
    embedded = [sentence for sentence in sentences if sentence.vector is not None]
    if not embedded:
        return max(sentences, key=lambda sentence: len(sentence.text))
    vectors = np.array([sentence.vector for sentence in embedded], np.float32)
    fullness = np.sqrt(np.minimum([len(sentence.text.encode()) / 80 for sentence in embedded], 1))
    return embedded[int((np.vecdot(vectors, vectors.mean(0)) * fullness).argmax())]


def _quoted(text: str, most: int) -> str:
    return f"“{inert(shortened(text, most))}”"


def _odds(hit: Hit) -> float:
    return math.log(hit.score / max(1 - hit.score, 1e-6))
