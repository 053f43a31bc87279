"""`make stack`. PostgreSQL stands for all three servers, since it starts quickest."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.conftest import soon

pytestmark = pytest.mark.stack

ROOT = Path(__file__).parents[2]
STACK = [sys.executable, "-m", "stack", "--only", "postgres", "--"]


def assert_gone(processes):
    assert [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE] == []


def test_the_command_gets_the_url_and_gives_the_status():
    script = "import os, psycopg; psycopg.connect(os.environ['STACK_DATABASE_URL']); raise SystemExit(7)"
    assert subprocess.run([*STACK, sys.executable, "-c", script], cwd=ROOT).returncode == 7


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_no_server_outlives_the_run(stop, status):
    options = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    command = [*STACK, "sh", "-c", "echo $STACK_DATABASE_URL; exec sleep 60"]
    with psutil.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, **options) as process:
        assert process.stdout.readline().startswith(b"postgresql://")
        children = process.children(recursive=True)
        folder = next(Path(child.cmdline()[2]).parent for child in children if "-D" in child.cmdline())
        os.killpg(process.pid, stop)
        assert process.wait() == status
    soon(assert_gone, children)
    assert folder.exists() == (stop == signal.SIGKILL)
    shutil.rmtree(folder, ignore_errors=True)
