"""Each kind of similarity on one scale: log-odds, where 0 is the border of a good match."""

from dataclasses import dataclass

from reelseek.types import Floats


@dataclass(frozen=True)
class Scale:
    border: float
    slope: float

    def odds(self, similarity: Floats) -> Floats:
        return (similarity - self.border) * self.slope


@dataclass(frozen=True)
class FrameScale(Scale):
    temperature: float
    """Frames are pooled by softmax(similarity / temperature)."""
    baseline_share: float
    """How much of a frame's baseline is taken off, since some frames match almost any caption."""
    noise_border: float
    """A query that lies closer than this to random letters loses as much from every score."""
    least_drop: float = 0.03
    """Neighbours that fit within this of the best frame belong to its moment, whatever surrounds them."""


@dataclass(frozen=True)
class PassageScale(Scale):
    noise_share: float
    """How much of the direction of random letters is taken out of the query."""


# By encoder family. docs/search.md says how these were set.
_QWEN = ("qwen2-vl", "qwen3-vl")  # estimates, which no real weights have checked
TEXT_TO_FRAMES = {
    "siglip": FrameScale(border=0.055, slope=60, temperature=0.05, baseline_share=0.7, noise_border=0.9),
    "clap": FrameScale(border=0.18, slope=10, temperature=0.05, baseline_share=0.7, noise_border=0.3, least_drop=0.2),
    **dict.fromkeys(_QWEN, FrameScale(border=0.4, slope=14, temperature=0.05, baseline_share=0, noise_border=1)),
}
IMAGE_TO_FRAMES = {
    "siglip": FrameScale(border=0.75, slope=16, temperature=0.01, baseline_share=0, noise_border=1),
    **dict.fromkeys(_QWEN, FrameScale(border=0.65, slope=12, temperature=0.01, baseline_share=0, noise_border=1)),
}
TEXT_TO_PASSAGES = {
    "sentences": PassageScale(border=0.41, slope=14, noise_share=1),
    "siglip": PassageScale(border=0.8, slope=14, noise_share=0),
    **dict.fromkeys(_QWEN, PassageScale(border=0.4, slope=14, noise_share=0)),  # as for frames: a mean of plain cosines
}
KEYWORDS = Scale(border=0.55, slope=7)

AGREEMENT = 0.3
"""The share of its log-odds that a good match adds to a better one for the same moment."""
