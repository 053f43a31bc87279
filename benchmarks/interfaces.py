"""Each feature through each interface, beside its floor: python -m benchmarks.interfaces [SEGMENTS] [--work DIR]

Medians in ms. No query, frame or clip is asked for twice. The floor of a search or a question is its encoders' time,
and that of a frame or a clip is PyAV's in this process. A command is a new process each time. Under `make stack`, the
servers are used.
"""

import argparse
import base64
import contextlib
import itertools
import os
import tempfile
from pathlib import Path

import httpx
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from benchmarks import libraries
from benchmarks.measure import COMMAND, heading, median_s, new_database, reelseek, seconds, serving
from examples.studio import ball, picture
from reelseek import Library
from reelseek.media.clips import write_clip
from reelseek.media.excerpts import jpegs
from reelseek.media.pictures import image_picture
from reelseek.types import Span

TEXTS, NUMBERS = libraries.queries(), itertools.count()


def features(library: Library, web: httpx.Client, tool, work: Path) -> dict[str, dict]:
    engine, settings, known = library.engine, library.settings, library.videos(limit=2000).videos
    visual, text = (engine.describe(settings.encoder(medium)) for medium in ("visual", "text"))
    clip, at = library.original(known[0].video_id), ("--library", settings.library)

    def video() -> str:
        return known[next(NUMBERS) % len(known)].video_id

    def image() -> Path:
        picture(ball, next(NUMBERS) / 7).save(path := work / "image.jpg")
        return path

    def out() -> Path:
        return work / f"{next(NUMBERS)}.mp4"

    def encoded(query: str) -> None:
        for started in [engine.start_query(encoder, query) for encoder in (visual, text)]:
            started.result()

    def post(route: str, **body: object) -> None:
        web.post(f"/v1/{route}", json=body).raise_for_status()

    def get(route: str) -> None:
        web.get(f"/v1/videos{route}").raise_for_status()

    return {
        "search": {
            "floor": lambda: encoded(next(TEXTS)),
            "Python": lambda: library.search(next(TEXTS)),
            "HTTP": lambda: post("search", query=next(TEXTS)),
            "MCP": lambda: tool("search", query=next(TEXTS)),
            "command": lambda: reelseek("search", next(TEXTS), *at),
        },
        "search by image": {
            "floor": lambda: engine.start_query(visual, image_picture(image().read_bytes(), visual)).result(),
            "Python": lambda: library.search(image=image()),
            "HTTP": lambda: post("search", image=base64.b64encode(image().read_bytes()).decode()),
            "command": lambda: reelseek("search", "--image", image(), *at),
        },
        "ask": {
            "floor": lambda: encoded(next(TEXTS)),
            "Python": lambda: library.ask(next(TEXTS)),
            "HTTP": lambda: post("chat", message=next(TEXTS)),
            "MCP": lambda: tool("ask", question=next(TEXTS)),
            "command": lambda: reelseek("ask", next(TEXTS), "--json", *at),
        },
        "frame": {
            "floor": lambda: jpegs(clip.path, [9]),
            "Python": lambda: library.frame(video(), 9),
            "HTTP": lambda: get(f"/{video()}/thumbnail?time_s=9"),
            "MCP": lambda: tool("frame", video_id=video(), time_s=9),
        },
        "clip of 10 s": {
            "floor": lambda: write_clip(clip.path, clip.media, Span(5, 15), out(), lambda _: None),
            "Python": lambda: library.clip(video(), 5, 15, out()),
            "HTTP": lambda: get(f"/{video()}/clip?start_s=5&end_s=15"),
            "command": lambda: reelseek("clip", video(), 5, 15, "-o", out(), *at),
        },
        "transcript": {
            "Python": lambda: library.transcript(video()),
            "HTTP": lambda: get(f"/{video()}/transcript"),
            "MCP": lambda: tool("transcript", video_id=video()),
            "command": lambda: reelseek("transcript", video(), *at),
        },
        "list 1,000": {
            "Python": lambda: library.videos(limit=1000),
            "HTTP": lambda: get(""),
            "command": lambda: reelseek("list", "--limit", 1000, *at),
        },
        "edit": {
            "Python": lambda: library.edit(video(), {"title": next(TEXTS)}),
            "HTTP": lambda: web.patch(f"/v1/videos/{video()}", json={"metadata": {"title": next(TEXTS)}}),
            "command": lambda: reelseek("edit", video(), f"title={next(TEXTS)}", *at),
        },
        "remove": {
            "Python": lambda: library.remove(known.pop().video_id),
            "HTTP": lambda: web.delete(f"/v1/videos/{known.pop().video_id}").raise_for_status(),
            "command": lambda: reelseek("remove", known.pop().video_id, *at),
        },
    }


def run(segments: int, folder: Path, scratch: Path) -> None:
    with contextlib.ExitStack() as held:
        library = held.enter_context(Library(folder / "library"))
        if not library.videos(limit=1).videos:
            print(f"built in {seconds(lambda: libraries.fill(library, folder, segments // 20, 20)):.0f} s", flush=True)
        at = ["--library", str(folder / "library")]
        url = held.enter_context(serving([COMMAND, "serve", "--port", 0, "--json", *at], {}))
        portal = held.enter_context(start_blocking_portal())
        client = Client(StdioServerParameters(command=COMMAND, args=["mcp", *at], env=dict(os.environ)))
        assistant = held.enter_context(portal.wrap_async_context_manager(client))

        def tool(name: str, **arguments: object) -> None:
            if (result := portal.call(assistant.call_tool, name, arguments)).is_error:
                raise SystemExit(result.content)

        web = held.enter_context(httpx.Client(base_url=url, timeout=60))
        for feature, calls in features(library, web, tool, scratch).items():
            times = {}
            for name, call in calls.items():
                call()
                times[name] = 1e3 * median_s([call] * (2 if name == "command" else 7 if "clip" in feature else 25))
            print(f"{feature}:", ", ".join(f"{name} {ms:.1f}" for name, ms in times.items()), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("segments", type=int, nargs="?", default=100_000, help="and as many passages")
    parser.add_argument("--work", type=Path, help="keeps the library for the next run")
    given = parser.parse_args()
    os.environ["REELSEEK_DATABASE_URL"] = new_database() or ""
    heading("reelseek", "openvino")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (given.work or Path(scratch)) / str(given.segments)).mkdir(exist_ok=True)
        run(given.segments, folder, Path(scratch))
