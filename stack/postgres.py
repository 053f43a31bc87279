"""PostgreSQL, from the system's package."""

import os
import pwd
import shutil
import signal
import subprocess
import uuid
from pathlib import Path
from typing import Any

import psycopg

from stack.server import Server, StackError

_USER = "reelseek"
_SETTINGS = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", "shared_buffers": "2GB"}


class Postgres(Server):
    stop_signal = signal.SIGINT  # SIGTERM would wait for its clients to leave

    @classmethod
    def install(cls) -> None:
        _programs()

    @property
    def url(self) -> str:
        return self._url("postgres")

    def new_database(self) -> str:
        """The URL of an empty database. Its collation is a language's, as on most servers, and not byte order."""
        name = f"library_{uuid.uuid4().hex}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US'")
        return self._url(name)

    def launch(self) -> None:
        account: dict[str, Any] = {}
        if os.geteuid() == 0:  # PostgreSQL refuses root
            nobody = pwd.getpwnam("nobody")
            account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        data = self.folder / "data"
        if not data.exists():
            options = ["--username", _USER, "--auth", "trust", "--encoding", "UTF8", "--no-locale", "--no-sync"]
            command = [str(_programs() / "initdb"), *options, str(data)]
            made = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False, **account)
            if made.returncode:
                raise StackError(f"PostgreSQL cannot make its folder: {made.stderr.strip()}")
        settings = [f"--{name}={value}" for name, value in _SETTINGS.items()]
        self.spawn([_programs() / "postgres", "-D", data, "-p", self.port, *settings], {}, **account)

    def is_ready(self) -> bool:
        try:
            psycopg.connect(self.url, connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True

    def _url(self, database: str) -> str:
        return f"postgresql://{_USER}@127.0.0.1:{self.port}/{database}"


def _programs() -> Path:
    """Debian keeps the server off the PATH."""
    packaged = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    if not (found := shutil.which("initdb") or (packaged and packaged[-1])):
        raise StackError("PostgreSQL 15 or later is not installed. On Debian and Ubuntu: apt-get install postgresql")
    return Path(found).resolve().parent
