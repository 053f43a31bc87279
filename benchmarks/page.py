"""From the API's reply to painted results, in Chromium: python -m benchmarks.page [VIDEOS]"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import libraries
from benchmarks.browser import chromium
from benchmarks.measure import COMMAND, heading, serving
from reelseek import Library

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


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 10_000
    heading("reelseek", "playwright")
    with tempfile.TemporaryDirectory() as work:
        with Library(Path(work, "library")) as library:
            libraries.fill(library, Path(work), count, 4)
        command = [COMMAND, "serve", "--port", 0, "--json", "--library", library.settings.library]
        with serving(command, {}) as url, chromium() as browser:
            page, texts = browser.new_page(viewport={"width": 1440, "height": 900}), libraries.queries()
            page.goto(url, wait_until="networkidle")
            times = {"search": [page.evaluate(TIMED, ["results", "search", f"q={next(texts)}"]) for _ in range(60)]}
            times["library"] = [page.evaluate(TIMED, ["videos", "videos?", "view=library"])]
    print(f"{count} videos; ms, as p50 / p95 / most")
    for view, rows in times.items():
        for name, column in zip(("the API", "reply to paint", "reply to thumbnails"), np.array(rows).T, strict=True):
            print(f"{view}, {name}:", " / ".join(f"{ms:.0f}" for ms in np.quantile(column, [0.5, 0.95, 1])))
