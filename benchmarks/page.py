"""From the API's reply to painted results, in Chromium: python -m benchmarks.page [VIDEOS]

The library holds generated vectors under the real encoder. Every video's file is a link to one example clip.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import latency, scale
from benchmarks.browser import chromium
from benchmarks.measure import COMMAND, heading, serving
from reelseek import Library
from reelseek.settings import DEFAULT_TEXT_MODEL, DEFAULT_VISUAL_MODEL
from reelseek.store import evidence, files, generations
from reelseek.types import Line, Media, Segment, Text

# A task that is queued from a frame's callback runs once that frame has been painted.
TIMED = """async ([list, route, act]) => {
    performance.clearResourceTimings();
    const node = document.getElementById(list);
    const filled = new Promise((done) => new MutationObserver(done).observe(node, {childList: true}));
    const began = performance.now();
    location.hash = act;
    await filled;
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    const painted = performance.now();
    const reply = performance.getEntriesByType("resource").findLast(({name}) => name.includes(route));
    const inView = [...document.querySelectorAll(`#${list} img`)].filter((image) => image.y < innerHeight);
    await Promise.all(inView.map((image) => image.decode()));
    return [reply.responseEnd - began, painted - reply.responseEnd, performance.now() - reply.responseEnd];
}"""


def fill(library: Library, folder: Path, count: int) -> None:
    texts, clip = latency.queries(), shutil.copy(Path(__file__).parents[1] / "examples/reel.mp4", folder)
    random = np.random.default_rng(0)
    models = {"visual": DEFAULT_VISUAL_MODEL, "speech": DEFAULT_TEXT_MODEL}
    described = {name: (library.engine.describe(one), library.engine.reference(one)) for name, one in models.items()}
    with library.catalog.write() as connection:
        visual, speech = (generations.begin(connection, name, *model) for name, model in described.items())
        for video in range(count):
            os.link(clip, path := folder / f"film {video}.mp4")
            key = files.add(connection, f"{video:032x}", Media(17, 480, 270, False, {}))
            files.attach(connection, key, files.File.at(path))
            shown, baselines = scale.contents(video, 6)
            segment = Segment(scale.pictures(shown[0]), np.linspace(0, 17, 7), baselines[0])
            evidence.put_segments(connection, visual.id, key, [segment])
            evidence.put_text(connection, key, "speech", Text([Line(4 * n, 4 * n + 3, next(texts)) for n in range(4)]))
            vectors = scale.unit(random.normal(size=(4, speech.encoder.dimensions)))
            evidence.put_vectors(connection, speech.id, key, list(evidence.texts(connection, key, "speech")), vectors)
    library.rebuild_vectors()


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 10_000
    heading("reelseek", "playwright")
    with tempfile.TemporaryDirectory() as work:
        with Library(Path(work, "library")) as library:
            fill(library, Path(work), count)
        command = [COMMAND, "serve", "--port", 0, "--json", "--library", library.settings.library]
        with serving(command, {}) as url, chromium() as browser:
            page, texts = browser.new_page(viewport={"width": 1440, "height": 900}), latency.queries()
            page.goto(url, wait_until="networkidle")
            times = {"search": [page.evaluate(TIMED, ["results", "search", f"q={next(texts)}"]) for _ in range(60)]}
            times["library"] = [page.evaluate(TIMED, ["videos", "videos?", "view=library"])]
    print(f"{count} videos; ms, as p50 / p95 / most")
    for view, rows in times.items():
        for name, column in zip(("the API", "reply to paint", "reply to thumbnails"), np.array(rows).T, strict=True):
            print(f"{view}, {name}:", " / ".join(f"{ms:.0f}" for ms in np.quantile(column, [0.5, 0.95, 1])))
