"""Reaching a Milvus server, and what the user is told when that fails."""

import base64
import contextlib
import re
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import grpc
from pymilvus import MilvusClient, MilvusException
from pymilvus.client.utils import check_status
from pymilvus.grpc_gen import milvus_pb2, milvus_pb2_grpc

from reelseek.errors import UsageError, VectorIndexError
from reelseek.settings import Settings
from reelseek.text import tidy

_URI = re.compile(
    r"(?:(?P<scheme>https?|tcp|grpc)://)?(?:(?P<login>(?!\w+://).*)@)?"
    r"(?P<host>[\w.-]+(?<!\.db)|\[[0-9a-f:]+\])(?::(?P<port>\d{1,5}))?(?:/(?P<database>\w*)/?)?",
    re.I,
)
_CHANNEL_OPTIONS = {
    "grpc.max_receive_message_length": -1,
    "grpc.enable_http_proxy": 0,
    # By default, the longer a server has been down the longer its return goes unnoticed, up to two minutes.
    "grpc.initial_reconnect_backoff_ms": 200,
    "grpc.max_reconnect_backoff_ms": 500,
}
_CAUSES = {
    grpc.StatusCode.UNAVAILABLE: "it cannot be reached",
    grpc.StatusCode.DEADLINE_EXCEEDED: "it does not answer in time",
    grpc.StatusCode.UNAUTHENTICATED: "it refuses the token",
}
_NO_COLLECTION = (100, 101)  # not found, and not loaded
_LEFT_ALONE_S = 1.0


class NoCollectionError(VectorIndexError):
    """The server is there, but has no such collection ready to search."""


class Server:
    def __init__(self, uri: str, token: str | None, *, deadline_s: float) -> None:
        """Does not connect yet."""
        parts = _URI.fullmatch(uri.strip().strip("'\""))
        if not parts or int(parts["port"] or 0) > 65535:
            raise UsageError("the Milvus URI cannot be read. Its form is http://HOST:19530, or https:// for TLS.")
        secure = (parts["scheme"] or "").lower() == "https"
        address = f"{parts['host']}:{parts['port'] or (443 if secure else 19530)}"
        self.place = f"{'https' if secure else 'http'}://{address}"
        self._token, self._database = (token or unquote(parts["login"] or "")).strip(), parts["database"] or ""
        # Half, so that a search has time left to answer from keywords.
        self._timeout_s, self._hung_until = deadline_s / 2, 0.0
        options = list(_CHANNEL_OPTIONS.items())
        self._channel = (
            grpc.secure_channel(address, grpc.ssl_channel_credentials(), options)
            if secure
            else grpc.insecure_channel(address, options)
        )
        self._stub = milvus_pb2_grpc.MilvusServiceStub(self._channel)
        headers = {"authorization": base64.b64encode(self._token.encode()).decode(), "dbname": self._database}
        self._headers = [(name, value) for name, value in headers.items() if value]

    @classmethod
    def chosen_by(cls, settings: Settings) -> Server:
        token = settings.milvus_token.get_secret_value() if settings.milvus_token else None
        return cls(str(settings.milvus_uri), token, deadline_s=settings.deadline_s)

    def ask(self, method: str, request: Any) -> Any:
        """One try, on pymilvus's own stub. Its client retries a dead server until the time is up, which a search
        cannot afford, and makes a Python object of every hit."""
        with self._errors():
            if time.monotonic() < self._hung_until:  # or each of a search's channels would wait in turn
                raise self._failure(_CAUSES[grpc.StatusCode.DEADLINE_EXCEEDED])
            response = getattr(self._stub, method)(request, timeout=self._timeout_s, metadata=self._headers)
            check_status(response.status)
            return response

    def version(self) -> str:
        return str(self.ask("GetVersion", milvus_pb2.GetVersionRequest()).version)

    @contextlib.contextmanager
    def client(self) -> Iterator[Any]:
        """For writing, where patience is right."""
        self.version()
        options = {"token": self._token, "db_name": self._database, "grpc_options": _CHANNEL_OPTIONS}
        with self._errors():
            client = MilvusClient(self.place, timeout=self._timeout_s, dedicated=True, **options)
            with contextlib.closing(client):
                yield client

    def close(self) -> None:
        self._channel.close()

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
                self._hung_until = time.monotonic() + _LEFT_ALONE_S
            raise self._failure(_CAUSES.get(error.code()) or str(error.details())) from error
        except MilvusException as error:
            if error.code in _NO_COLLECTION:
                raise NoCollectionError(f"Milvus at {self.place} is not ready to search: {error.message}.") from error
            raise self._failure(error.message) from error

    def _failure(self, cause: str) -> VectorIndexError:
        cause = tidy(cause.replace(self._token, "…") if self._token else cause)[:300]
        return VectorIndexError(
            f"Milvus at {self.place} cannot be used: {cause}. Nothing is lost: it catches up from the catalog when "
            "it is back. Check that it is running, and REELSEEK_MILVUS_URI and REELSEEK_MILVUS_TOKEN."
        )
