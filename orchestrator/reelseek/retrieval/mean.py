"""The papers' fusion: a video scores the mean of what its media and its text do."""

import math
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from reelseek.retrieval.fusion import Moment
from reelseek.retrieval.match import Match, Scorer
from reelseek.retrieval.query import Query


def complete(scorers: Mapping[str, Scorer]) -> None:
    """Score every candidate video in every channel that it has, since here a poor match counts too."""
    candidates = set().union(*map(_videos, scorers.values()))
    for scorer in scorers.values():
        tried = None
        while (missing := candidates - _videos(scorer)) and missing != tried:
            scorer.propose(np.array(sorted(tried := missing), np.int64))


def moments(scorers: Mapping[str, Scorer], text_channels: Collection[str], query: Query) -> Iterator[Moment]:
    """Best first, one for each video. Its media share one half, and its best passage has the other."""
    best: dict[int, dict[str, Match]] = {}
    for match in sorted(match for scorer in scorers.values() for match in scorer.matches.values()):
        odds = match.odds - math.log(query.weight(match.channel))  # here weights weigh the mean
        best.setdefault(match.video, {})[match.channel] = match._replace(odds=odds)
    ranked = []
    for video, matches in best.items():
        media = [match for match in matches.values() if match.channel not in text_channels]
        text = sorted(match for match in matches.values() if match.channel in text_channels)[-1:]
        weights = {match: query.weight(match.channel) / len(side) for side in (media, text) for match in side}
        mean = sum(match.odds * weight for match, weight in weights.items()) / sum(weights.values())
        ranked.append((mean, video, sorted(weights, reverse=True)))
    for mean, video, counted in sorted(ranked, key=lambda row: (-row[0], row[1])):
        evidence = [(match, scorers[match.channel].tighten(match)) for match in counted]
        yield Moment.of(video, mean, evidence)


def _videos(scorer: Scorer) -> set[int]:
    return {match.video for match in scorer.matches.values()}
