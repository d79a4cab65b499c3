"""A stage script's side of `dbn.stages.host`. It imports next to nothing, which is the point."""

import hashlib
import json
import os
import signal
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from dbn.project import launch

STREAMS = (0, 1, 2)
_CREDENTIALS = struct.Struct("3i")  # process, user, group


def connect() -> socket.socket | None:
    """The host of this run of DVC, which is started if need be. None if the stage is to run in
    place: forks are safe on Linux alone, and would miss what an edited script has done."""
    names = {name for name in vars(sys.modules["__main__"]) if not name.startswith("__")}
    wanted = "DVC_STAGE" in os.environ and os.environ.get("DBN_PRELOAD") != "off"
    if sys.platform != "linux" or not wanted or names != {"run"} or launch.is_rank():
        return None
    dvc = launch.lineage()[-1].ppid()
    address = _address(dvc)
    with suppress(OSError), socket.create_server(address, family=socket.AF_UNIX) as server:
        command = [sys.executable, "-P", "-m", "dbn.stages.host", str(dvc)]
        subprocess.Popen(
            command, stdin=server.fileno(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
    host = socket.socket(socket.AF_UNIX)
    return host if host.connect_ex(address) == 0 and is_own(host) else None


def run_in(host: socket.socket, stage: str) -> int | str:
    """The stage's exit status. It gets our streams and our Ctrl-C, and ends if we do."""
    request = [stage, sys.argv, sys.path, dict(os.environ)]
    with suppress(OSError):
        socket.send_fds(host, [b"."], STREAMS)
        host.sendall(json.dumps(request).encode() + b"\n")
        signal.signal(signal.SIGINT, lambda *_: host.send(b"!"))
        if status := host.recv(1):
            return status[0]
    return (
        "Error: the stage was killed, perhaps for lack of memory. `dvc repro` resumes it; with "
        "DBN_PRELOAD=off it runs in a process of its own."
    )


def is_own(connection: socket.socket) -> bool:
    """Whether the other end is this user's. Anyone on the machine can reach the address."""
    peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return _CREDENTIALS.unpack(peer)[1] == os.geteuid()


def _address(dvc: int) -> str:
    """Other code, or another environment, gets another host."""
    changes = [path.stat().st_mtime_ns for path in Path(__file__).parents[1].rglob("*.py")]
    environment = sorted(x for x in os.environ.items() if x[0] not in ("DVC_STAGE", "_"))
    setting = ascii([dvc, sys.executable, Path.cwd(), environment, changes])
    return f"\0dbn-{hashlib.sha256(setting.encode()).hexdigest()}"
