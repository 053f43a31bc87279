"""Milvus standalone, from its makers' wheel, with etcd and storage built in."""

import http.client
import lzma
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from stack.isolation import is_isolated
from stack.server import INSTALLS, Server, StackError, free_port

_VERSION = "2.3.5"  # the last release whose wheel holds the real server
_HOME = INSTALLS / f"milvus-{_VERSION}"
_BLANK = re.compile(r"\{\{ *(\w+)(?:\(\w+\))?:? *(.*?) *\}\}")
_SETTINGS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "DEPLOY_MODE": "STANDALONE",
    "LOG_LEVEL": "warn",  # at info, it spends as long on logging a search as on making it
    "COMMON_SESSION_TTL": "10",  # a restart after a crash waits this long for the old sessions to lapse
    # It looks for work on timers, which at their defaults make a new collection take three seconds to load.
    "QUERYCOORD_CHECKINTERVAL": "200",
    "QUERYCOORD_CHECKCHANNELINTERVAL": "200",
    "QUERYCOORD_DISTPULLINTERVAL": "200",
    # Every segment is searched, so they should be few. docker/compose.yaml says the same.
    "DATACOORD_SEGMENT_MAXSIZE": "1024",
    "DATACOORD_SEGMENT_SEALPROPORTION": "0.5",
}


class Milvus(Server):
    stop_signal = signal.SIGKILL  # its own shutdown takes many seconds, and it recovers from its log anyway

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._health_port = free_port()

    @classmethod
    def install(cls) -> None:
        INSTALLS.mkdir(exist_ok=True)
        with FileLock(INSTALLS / "milvus.lock"):
            if _HOME.exists():
                return
            draft = INSTALLS / "milvus-draft"
            shutil.rmtree(draft, ignore_errors=True)
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--only-binary", ":all:"]
            subprocess.run([*pip, "--target", str(draft), f"milvus=={_VERSION}"], check=True)
            for packed in list(draft.glob("milvus/data/bin/*.lzma")):
                packed.with_suffix("").write_bytes(lzma.decompress(packed.read_bytes()))
                packed.with_suffix("").chmod(0o755)
                packed.unlink()
            (draft / "milvus/data").rename(_HOME)
            shutil.rmtree(draft)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def launch(self) -> None:
        if not (_HOME.exists() and is_isolated()):
            raise StackError("Milvus runs only under `make stack` or `make test-stack`, which install and isolate it.")
        values = {
            "proxy_port": self.port,
            "system_log_path": '""',
            "etcd_log_level": "warn",
            "etcd_data_dir": self.folder / "etcd",
            "local_storage_dir": self.folder / "storage",
            "rocksmq_data_dir": self.folder / "queue",
        }
        (self.folder / "configs").mkdir(exist_ok=True)
        template = (_HOME / "config.yaml.template").read_text()
        (self.folder / "configs/milvus.yaml").write_text(_BLANK.sub(lambda m: str(values.get(m[1], m[2])), template))
        (self.folder / "configs/glog.conf").write_text("--logtostderr=true\n--minloglevel=2\n")
        own = {"LD_LIBRARY_PATH": str(_HOME / "bin"), "METRICS_PORT": str(self._health_port)}
        # It insists on writing to /run/milvus or /tmp/milvus, which another user may own, so it gets a /run of its own.
        private = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []), "sh", "-c"]
        script = 'mount -t tmpfs tmpfs /run && exec "$0" run standalone'
        self.spawn([*private, script, _HOME / "bin/milvus"], _SETTINGS | own)

    def is_ready(self) -> bool:
        connection = http.client.HTTPConnection("127.0.0.1", self._health_port, timeout=5)
        try:
            connection.request("GET", "/healthz")
            return connection.getresponse().read() == b"OK"
        finally:
            connection.close()
