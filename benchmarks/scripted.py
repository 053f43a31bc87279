"""An OpenAI-compatible server on loopback whose model follows a script, for timing and for injecting faults."""

import asyncio
import contextlib
import json
import socket
from collections.abc import Iterator

from aiohttp import web

from reelseek.background import Background

USAGE = {"prompt_tokens": 100, "completion_tokens": 10}


def decide(given):
    return {"intent": "question", "query": given["message"], "videos": []}


def rank(given):
    return {"videos": [{"video": one["video"], "summary": f"On {one['title']}."} for one in given["videos"]]}


def read(given):
    return {"windows": [{"start_s": a, "end_s": b, "finding": text} for a, b, _, text in given["evidence"][:1]]}


def write(given):
    return "\n".join(f"[{note['note']}] {note['text']}" for note in given.get("notes", ())) or "Hello!"


class Scripted:
    """`script` maps the name of an output's schema, or "text", to a function of the JSON that the model is given.

    It returns the output, a string to send as it is, or a whole response. It may be a coroutine function.
    """

    def __init__(self, delay_s: float = 0) -> None:
        self.delay_s, self.url = delay_s, ""
        self.script = {"Decision": decide, "Ranking": rank, "Reading": read, "text": write}
        self.calls: list[dict] = []
        self.open = 0
        self.breaks_off = False

    def asked(self, name: str) -> list[dict]:
        return [call for call in self.calls if call["name"] == name]

    @contextlib.contextmanager
    def serving(self) -> Iterator[Scripted]:
        async def start():
            app = web.Application(client_max_size=1 << 26)
            app.router.add_post("/v1/chat/completions", self._complete)
            runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
            await runner.setup()
            background.resources.push_async_callback(runner.cleanup)
            await web.SockSite(runner, listener).start()

        with socket.create_server(("127.0.0.1", 0)) as listener, contextlib.closing(Background()) as background:
            background.start(start).result()
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
            yield self

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        body = await request.json()
        content = body["messages"][-1]["content"]
        given = json.loads(content if isinstance(content, str) else content[0].get("text", "{}"))
        name = body["response_format"]["json_schema"]["name"] if "response_format" in body else "text"
        self.calls.append({"name": name, "given": given, "content": content, "body": body, "headers": request.headers})
        self.open += 1
        try:
            await asyncio.sleep(self.delay_s)
            output = self.script[name](given)
            output = await output if asyncio.iscoroutine(output) else output
        finally:
            self.open -= 1
        if isinstance(output, web.StreamResponse):
            return output
        if not body.get("stream"):
            message = {"content": output if isinstance(output, str) else json.dumps(output)}
            return web.json_response({"choices": [{"message": message, "finish_reason": "stop"}], "usage": USAGE})
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        chunks = [{"choices": [{"delta": {"content": output[at : at + 4]}}]} for at in range(0, len(output), 4)]
        ending = [{"choices": [{"delta": {}, "finish_reason": "stop"}]}, {"choices": [], "usage": USAGE}]
        for chunk in chunks + ([] if self.breaks_off else ending):
            await response.write(f"data: {json.dumps(chunk)}\n\n".encode())
        return response
