"""Triton's own Python environment. Its backend exists only up to Python 3.12, so it cannot share Reelseek's."""

import hashlib
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from filelock import FileLock

from stack.server import INSTALLS, install_from_conda_forge

_VERSION = "3.12"
_ROOT = INSTALLS.parent
_HOME = INSTALLS / "triton"
_PYTHON = _HOME / "bin/python"
_SITE = _HOME / f"lib/python{_VERSION}/site-packages"
_STAMP = _HOME / "installed"
_WHEEL = "nvidia-pytriton==0.7.0"
_NUMPY = "numpy==1.26.4"  # the backend was built for NumPy 1
_FOLLOWS_NUMPY = ("numpy==", "opencv-")

SERVER = _SITE / "pytriton/tritonserver"
NUMPY_2 = _HOME / "numpy-2"
"""For the test that models refuse to load under it."""


def install() -> None:
    """Make the environment, or make it again if the requirements have changed."""
    INSTALLS.mkdir(exist_ok=True)
    with FileLock(INSTALLS / "triton.lock"):
        if is_installed():
            return
        print(f"Installing Triton, with a Python {_VERSION} of its own, into {_HOME}.", file=sys.stderr)
        shutil.rmtree(_HOME, ignore_errors=True)
        install_from_conda_forge(f"python={_VERSION}", _HOME)
        pins = _HOME / "pins.txt"
        pins.write_text("\n".join(_pins()), encoding="utf-8")
        _pip_install("--constraint", pins, *_requirements())
        _pip_install("--no-deps", _WHEEL)  # only its server is used
        _pip_install("--no-deps", "--target", NUMPY_2, "numpy>=2")
        stub = "triton_python_backend_stub"
        shutil.copy(SERVER / "python_backend_stubs" / _VERSION / stub, SERVER / "backends/python" / stub)
        _STAMP.write_text(_digest(), encoding="utf-8")


def is_installed() -> bool:
    return _STAMP.exists() and _STAMP.read_text(encoding="utf-8") == _digest()


def variables() -> dict[str, str]:
    """What the server needs in its environment."""
    libraries = [_SITE / "nvidia_pytriton.libs", _HOME / "lib", os.getenv("LD_LIBRARY_PATH")]
    return {
        "LD_LIBRARY_PATH": os.pathsep.join(str(folder) for folder in libraries if folder),
        "PATH": f"{_PYTHON.parent}{os.pathsep}{os.environ['PATH']}",  # the backend finds its Python by this alone
        "PYTHONPATH": "",
    }


def _requirements() -> list[str]:
    project = tomllib.loads((_ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    return [*project["dependency-groups"]["inference"], *project["project"]["optional-dependencies"]["dali"], _NUMPY]


def _pins() -> list[str]:
    pins = (_ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    return [pin for pin in pins if not pin.startswith(_FOLLOWS_NUMPY)]


def _digest() -> str:
    return hashlib.sha256(repr((_WHEEL, _requirements(), _pins())).encode()).hexdigest()


def _pip_install(*arguments: str | Path) -> None:
    pip = [sys.executable, "-m", "pip", "--python", str(_PYTHON), "install", "--quiet", "--root-user-action=ignore"]
    subprocess.run([*pip, "--only-binary", ":all:", "--no-warn-script-location", *arguments], check=True)
