"""The Salient Frame Selector's gamma: how many shots its six frames show, in reels cut from a library's short clips.

python -m benchmarks.salience LIBRARY
"""

import argparse
import itertools
import random
import statistics
from pathlib import Path

from reelseek import Library
from reelseek.agents.salience import salient
from reelseek.store.catalog import contents
from reelseek.store.catalog.contents import Frame


def reel(clips: list[list[Frame]], choices: random.Random) -> tuple[list[Frame], list[int]]:
    """Six clips, each slowed by a factor of its own, and the clip of each frame."""
    shots = [(clip, choices.choice([1, 1, 2, 4, 8])) for clip in choices.sample(clips, 6)]
    parts = [(at, frame.vector, frame.length_s * slowed) for at, (clip, slowed) in enumerate(shots) for frame in clip]
    edges_s = [0, *itertools.accumulate(length_s for *_, length_s in parts)]
    vectors = [vector for _, vector, _ in parts]
    return list(map(Frame, edges_s, edges_s[1:], vectors, strict=False)), [at for at, *_ in parts]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    with Library(parser.parse_args().library) as library:
        videos = library.videos().videos
        stored = (contents.frames(library.catalog, library.scope, video.video_id, "visual") for video in videos)
        clips = list(filter(None, stored))
    reels = [reel(clips, random.Random(seed)) for seed in range(300)]
    for gamma in (0, 0.5, 1, 2, 5, 20):
        shown = (len({shots[frames.index(pick)] for pick in salient(frames, 6, gamma)}) for frames, shots in reels)
        print(f"gamma {gamma}: {statistics.mean(shown):.2f} of 6 shots")
