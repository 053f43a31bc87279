"""SeaweedFS, from conda-forge, as an S3-compatible store."""

import json
import signal
import socket

import s3fs

from stack.server import INSTALLS, Server, free_port, install_from_conda_forge

_HOME = INSTALLS / "seaweedfs"
_KEY, _SECRET = "reelseek", "only-for-tests"


class Seaweed(Server):
    stop_signal = signal.SIGKILL  # its own shutdown waits ten seconds

    @classmethod
    def install(cls) -> None:
        if not (_HOME / "bin/weed").exists():
            install_from_conda_forge("seaweedfs", _HOME)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def environment(self) -> dict[str, str]:
        credentials = {"AWS_ACCESS_KEY_ID": _KEY, "AWS_SECRET_ACCESS_KEY": _SECRET}
        return {"AWS_ENDPOINT_URL": self.url, "AWS_EC2_METADATA_DISABLED": "true", **credentials}

    def client(self) -> s3fs.S3FileSystem:
        return s3fs.S3FileSystem(key=_KEY, secret=_SECRET, endpoint_url=self.url, skip_instance_cache=True)

    def launch(self) -> None:
        identity = {"name": _KEY, "credentials": [{"accessKey": _KEY, "secretKey": _SECRET}], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}), encoding="utf-8")
        ports = [
            f"-{part}.port{kind}={free_port()}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")
        ]
        s3 = [
            "-s3",
            f"-s3.port={self.port}",
            f"-s3.port.grpc={free_port()}",
            "-s3.port.iceberg=0",
            "-s3.config=s3.json",
        ]
        self.spawn(
            [
                _HOME / "bin/weed",
                "server",
                "-dir=.",
                "-volume.max=100",
                "-master.telemetry=false",
                "-ip=127.0.0.1",
                "-master.volumeSizeLimitMB=64",
                *ports,
                *s3,
            ],
            {},
        )

    def is_ready(self) -> bool:
        socket.create_connection(("127.0.0.1", self.port), 1).close()
        return True
