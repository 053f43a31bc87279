"""A network namespace with only loopback. Milvus listens on every interface, with no password."""

import ctypes
import fcntl
import ipaddress
import os
import socket
import struct
import subprocess
from collections.abc import Sequence
from typing import NoReturn

import psutil

from stack.server import StackError

_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_AMBIENT_CAPABILITIES, _CLEAR_ALL = 47, 4


def enter(command: Sequence[str]) -> NoReturn:
    """Become `command`, in a new namespace. It must call `raise_loopback` first."""
    unshare = ["unshare", "--net", *(["--map-current-user", "--keep-caps"] if os.geteuid() else []), "--"]
    trial = subprocess.run([*unshare, "true"], capture_output=True, text=True, check=False)
    if trial.returncode:
        raise StackError(
            f"a network namespace cannot be made ({trial.stderr.strip()}). "
            "Allow unprivileged user namespaces, or run as root with CAP_SYS_ADMIN."
        )
    os.execvp("unshare", [*unshare, *command])


def raise_loopback() -> None:
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sh22x", b"lo", _UP))
    # An ordinary user kept capabilities for that step alone. What runs next should not inherit them.
    ctypes.CDLL(None).prctl(*map(ctypes.c_ulong, (_AMBIENT_CAPABILITIES, _CLEAR_ALL, 0, 0, 0)))


def is_isolated() -> bool:
    found = (one for interface in psutil.net_if_addrs().values() for one in interface)
    addresses = [one.address for one in found if one.family in (socket.AF_INET, socket.AF_INET6)]
    return all(ipaddress.ip_address(address).is_loopback for address in addresses)
