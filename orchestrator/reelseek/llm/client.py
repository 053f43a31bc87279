"""Calls to a language model, each with a deadline. Whatever goes wrong in one is a LanguageModelError."""

import asyncio
import collections
import contextlib
import functools
import itertools
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict

from reelseek.background import Background
from reelseek.errors import ModelError
from reelseek.llm.content import Part
from reelseek.replies import Usage
from reelseek.settings import Settings

if TYPE_CHECKING:
    from openai import AsyncOpenAI

Role = Literal["router", "rerank", "reader", "answer", "caption", "translation"]

_OPENAI = "api.openai.com"
_OPENAI_HOSTS = (_OPENAI, ".openai.azure.com")
_THINKING = 4000
_RETRIES = 2
_AT_ONCE = 32
_AHEAD = 4
_BYTES_A_TOKEN = 2.5  # on the low side in every script, with room for the JSON around the text
_log = logging.getLogger(__name__)


class LanguageModelError(Exception):
    """Its message never holds the model's words or the endpoint's, which can quote a key or a user."""


class Shape(BaseModel):
    """A structured output."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


@dataclass
class Account:
    """What one request's calls cost, and which of them failed."""

    usage: Usage = field(default_factory=Usage)
    degraded: set[str] = field(default_factory=set)

    def failed(self, role: str, error: Exception) -> None:
        self.degraded.add(role)
        _log.warning("the %s step failed: %s", role, error)


class LanguageModels:
    """Its calls belong to the event loop of `background`."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._places = settings, asyncio.Semaphore(_AT_ONCE)
        self.background = Background()
        self.background.resources.push_async_callback(self._close)
        self.room_bytes = int(0.6 * settings.llm_context * _BYTES_A_TOKEN)
        """How much evidence one call can hold."""

    def model(self, role: Role) -> str | None:
        return getattr(self._settings, f"llm_{role}_model", None) or self._settings.llm_model

    def each[T, R](self, work: Callable[[T], Awaitable[R]], items: Iterable[T]) -> Iterator[R]:
        """For indexing, from any other thread: the results in order, with a few calls under way at a time."""
        started = (self.background.start(functools.partial(work, item)) for item in items)
        waiting = collections.deque(itertools.islice(started, _AHEAD))
        try:
            while waiting:
                yield waiting.popleft().result()
                waiting.extend(itertools.islice(started, 1))
        except LanguageModelError as error:
            raise ModelError(f"the language model failed: {error}") from None
        finally:
            for call in waiting:
                call.cancel()

    async def tell(self, role: Role, prompt: str, content: Sequence[Part], most_tokens: int) -> str:
        """Plain text, for which a small model does. It reads the prompt last, where such a model heeds it."""
        asked = [*content, {"type": "text", "text": _prompt(prompt, with_data=False)}]
        async with self._call(role, [{"role": "user", "content": asked}], Account()) as create:
            choice = (await create(**token_limit(self._url, most_tokens))).choices[0]
            _check(choice.message.refusal, choice.finish_reason)
            if choice.finish_reason == "length" and not choice.message.content:
                raise LanguageModelError(f"{self.model(role)} spent its tokens on thinking. Name one that does not.")
            return str(choice.message.content or "")

    async def ask[S: Shape](
        self, role: Role, prompt: str, content: Sequence[Part], shape: type[S], account: Account
    ) -> S:
        schema = {"name": shape.__name__, "schema": _schema(shape), "strict": True}
        async with self._call(role, _messages(prompt, content), account) as create:
            completion = await create(response_format={"type": "json_schema", "json_schema": schema})
            _count(account.usage, completion.usage)
            choice = completion.choices[0]
            _check(choice.message.refusal, choice.finish_reason)
            return shape.model_validate_json(choice.message.content)

    async def write(
        self, prompt: str, content: Sequence[Part], account: Account, written: Callable[[str], None]
    ) -> None:
        """Pass on an answer's text as it comes."""
        finish = None
        async with (
            self._call("answer", _messages(prompt, content), account) as create,
            await create(stream=True, stream_options={"include_usage": True}) as chunks,
        ):
            async for chunk in chunks:
                _count(account.usage, chunk.usage)
                for choice in chunk.choices:
                    finish = choice.finish_reason or finish
                    _check(choice.delta.refusal, finish)
                    written(choice.delta.content or "")
        if finish in (None, "length"):
            raise LanguageModelError("its reply broke off.")

    async def _close(self) -> None:
        if "_client" in vars(self):
            await self._client.close()

    @contextlib.asynccontextmanager
    async def _call(self, role: Role, messages: list[Any], account: Account) -> AsyncIterator[Any]:
        import httpx2
        import openai

        create = functools.partial(self._client.chat.completions.create, model=self.model(role), messages=messages)
        deadline_s = self._settings.llm_deadline_s
        try:
            async with asyncio.timeout(deadline_s), self._places:  # over all tries, whatever Retry-After asks for
                account.usage.calls += 1
                yield create
        except TimeoutError:
            raise LanguageModelError(f"{self.model(role)} took more than {deadline_s:g} s.") from None
        except openai.APIStatusError as error:
            advice = "Check REELSEEK_LLM_API_KEY, and the model's name." if error.status_code in (401, 404) else ""
            raise LanguageModelError(f"the endpoint answered {error.status_code}. {advice}".strip()) from None
        except (openai.OpenAIError, httpx2.HTTPError) as error:
            raise LanguageModelError(f"the endpoint failed ({type(error).__name__}). Check REELSEEK_LLM_URL.") from None
        except ValueError, TypeError, AttributeError, IndexError:  # the client does not check a reply's shape
            raise LanguageModelError(f"{self.model(role)} did not reply in the form asked for.") from None

    @property
    def _url(self) -> str:
        if not self._settings.llm_url:  # the client would fall back on OpenAI's
            raise LanguageModelError("no address is set. Set REELSEEK_LLM_URL.")
        return self._settings.llm_url

    @functools.cached_property
    def _client(self) -> AsyncOpenAI:
        from openai import AsyncOpenAI, Omit

        own, url = self._settings.llm_api_key, self._url
        is_openai = urlsplit(url)[:2] == ("https", _OPENAI)
        key = own.get_secret_value().strip() if own else os.environ.get("OPENAI_API_KEY") if is_openai else None
        # What the environment holds for OpenAI must not reach another endpoint.
        custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
        omitted = [] if is_openai else [*custom, "OpenAI-Organization", "OpenAI-Project"]
        headers: dict[str, Any] = {name: Omit() for name in omitted if name.lower() != "authorization"}
        return AsyncOpenAI(
            api_key=key or "none",
            base_url=url,
            max_retries=_RETRIES,
            timeout=None,
            default_headers=headers | {"Authorization": f"Bearer {key or 'none'}"},
        )


def token_limit(url: str, most: int) -> dict[str, int]:
    """OpenAI's reasoning models refuse the older name, which other servers know better, and their thinking counts."""
    is_openai = (urlsplit(url).hostname or "").endswith(_OPENAI_HOSTS)
    return {"max_completion_tokens": most + _THINKING} if is_openai else {"max_tokens": most}


def _messages(prompt: str, content: Sequence[Part]) -> list[Any]:
    # Some servers take only a string where there is nothing but text.
    given = content[0].get("text", content) if len(content) == 1 else content
    return [{"role": "system", "content": _prompt(prompt)}, {"role": "user", "content": given}]


@functools.cache
def _prompt(name: str, *, with_data: bool = True) -> str:
    folder = files(__package__) / "prompts"
    return "\n".join((folder / f"{part}.txt").read_text(encoding="utf-8") for part in (name, "data")[: 1 + with_data])


@functools.cache
def _schema(shape: type[Shape]) -> dict[str, Any]:
    return shape.model_json_schema()


def _count(total: Usage, usage: Any) -> None:
    if usage:
        total.prompt_tokens += usage.prompt_tokens or 0
        total.completion_tokens += usage.completion_tokens or 0


def _check(refusal: str | None, finish: str | None) -> None:
    if refusal or finish == "content_filter":
        raise LanguageModelError("the model refused.")
