"""Triton's address, as people type it."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from reelseek.errors import UsageError

_GRPC_PORT = 8001
_TLS = {"": False, "grpc": False, "http": False, "grpcs": True, "https": True}


@dataclass(frozen=True)
class Address:
    target: str
    """Host and port."""
    tls: bool

    @classmethod
    def parse(cls, url: str) -> Address:
        typed = url.strip().strip("\"'")
        try:
            parts = urlsplit(typed if "://" in typed else f"//{typed}")
            host, port = parts.hostname, _GRPC_PORT if parts.port is None else parts.port
            extra = "@" in typed or parts.path.strip("/") or parts.query or parts.fragment
            if host and port and parts.scheme in _TLS and not extra and len(typed.split()) == 1:
                return cls(f"[{host}]:{port}" if ":" in host else f"{host}:{port}", _TLS[parts.scheme])
        except ValueError:
            pass
        # What was typed is not repeated, since it may hold a password.
        raise UsageError(
            "triton_url (REELSEEK_TRITON_URL) must be the host and gRPC port of Triton, such as localhost:8001, "
            "or grpcs://HOST:PORT for TLS. It takes no user, password or path."
        )
