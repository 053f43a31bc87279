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
