import contextlib
import os
import pty
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from huggingface_hub import snapshot_download

from reelseek import ModelError
from reelseek.engine.local import LocalEngine
from reelseek.settings import DEFAULT_VISUAL_MODEL


def test_an_export_that_strays_is_refused():
    import torch

    from reelseek_export.checkpoint import ExportError
    from reelseek_export.parity import check_parity

    for wrong in ([[1, 0], [0.3, 1]], [[1, 0], [np.nan, 1]]):
        with pytest.raises(ExportError, match="differs from the original"):
            check_parity("part", np.array(wrong, np.float32), torch.eye(2))


def test_a_local_copy_exports_to_the_same_fingerprint(engine, tmp_path):
    hub = engine.describe("openai/whisper-tiny")
    files = ["*.json", "model.safetensors", "merges.txt"]
    copy = shutil.copytree(snapshot_download("openai/whisper-tiny", allow_patterns=files), tmp_path / "my model")
    assert LocalEngine(tmp_path / "cache").describe(str(copy)).fingerprint == hub.fingerprint


def test_a_model_that_cannot_be_downloaded_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    with pytest.raises(ModelError, match=f"{DEFAULT_VISUAL_MODEL} could not be downloaded"):
        LocalEngine(tmp_path / "cache").describe(DEFAULT_VISUAL_MODEL)
    assert not any(path.is_dir() for path in (tmp_path / "cache").iterdir())


PREPARE = """
import pathlib, sys
from reelseek.engine.local import LocalEngine
LocalEngine(pathlib.Path(sys.argv[1])).describe(sys.argv[2])
"""


def test_preparing_a_model_logs_one_line_with_its_size(tmp_path):
    command = [sys.executable, "-c", PREPARE, tmp_path, "openai/whisper-tiny"]
    first, second = (subprocess.run(command, capture_output=True, text=True, check=True) for _ in range(2))
    assert re.fullmatch(r"Preparing openai/whisper-tiny \(15\d\.\d MB\)\. This happens once\.\n", first.stderr)
    assert first.stdout + second.stdout + second.stderr == ""


def test_a_terminal_shows_a_download_and_no_other_librarys_bar(tmp_path):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-c", PREPARE, tmp_path / "cache", "openai/whisper-tiny"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100", "HF_HUB_CACHE": str(tmp_path / "hub")}
    shown = b""
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env=environment) as process:
        os.close(terminal)
        with contextlib.suppress(OSError):  # the terminal closes with the process
            while drawn := os.read(screen, 4096):
                shown += drawn
    frames = re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode()).split("\r")
    assert process.returncode == 0
    assert all(frame.startswith("openai/whisper-tiny") for frame in frames if frame.strip())
    assert re.search(r"MB\) downloading .* MB\) converting .* MB\) ready .* 100%", " ".join(frames), re.DOTALL)


WATCHED_RUN = """
import sys
calls = []
sys.addaudithook(lambda event, _: event.startswith(("socket.", "subprocess.", "os.fork")) and calls.append(event))
from reelseek import Library
library = Library(sys.argv[1])
assert library.index(sys.argv[2]).indexed and library.search("a boat").results
assert sys.modules["openvino_telemetry"] is None
print(sorted(set(calls) & {"socket.connect", "socket.getaddrinfo", "socket.sendto", "os.fork"}), "torch" in sys.modules)
"""


def test_with_its_models_ready_a_run_uses_no_network_and_no_torch(indexed, footage, tmp_path):
    command = [sys.executable, "-c", WATCHED_RUN, tmp_path, footage]
    assert subprocess.check_output(command, text=True) == "[] False\n"


RACE = """
import sys
from pathlib import Path
import numpy as np
from reelseek.engine.local import LocalEngine
sys.setswitchinterval(1e-6)
print(len(LocalEngine(Path(sys.argv[1])).embed_images(sys.argv[2], np.zeros((4, 224, 224, 3), np.uint8))))
"""


def test_threads_that_make_the_first_pass_together_do_not_deadlock(indexed):
    command = [sys.executable, "-c", RACE, indexed.settings.model_cache, DEFAULT_VISUAL_MODEL]
    assert [subprocess.check_output(command, timeout=120) for _ in range(4)] == [b"4\n"] * 4
