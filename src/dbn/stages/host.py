"""A process that imports the libraries once for a whole run of DVC, and forks for each stage.

It does no arithmetic and opens no store, so a fork is as good as a new process.
"""

import atexit
import gc
import json
import os
import pkgutil
import signal
import socket
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from dbn import console
from dbn.project import guest
from dbn.project.plan import Plan, with_code
from dbn.project.workflows import package_of
from dbn.stages.entry import run_here
from dbn.store import files
from dbn.tracking import database

_IDLE_SECONDS = 120
# What to import or call during a stage that leaves a core free, for the stages after it.
_AHEAD = {
    "plan": ["dbn.stages.prepare"],
    "prepare": ["dbn.stages.reference"],
    "reference": [
        "dbn.rbm.fused.kernel:warm_up",
        "dbn.finetune.fused.kernel:warm_up",
        "rich.progress",
        "dbn.stages.compare",
    ],
}


def main(dvc: psutil.Process) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a guest passes it on
    signal.signal(signal.SIGALRM, lambda *_: _end_with(dvc))
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
    gc.disable()
    database.configure()
    untracked = os.environ.get("DBN_TRACKING") == "off"
    for_tracking = [] if untracked else ["dbn.tracking.serving:warm_up"]
    with socket.socket(fileno=os.dup(0)) as server, suppress(TimeoutError):
        server.settimeout(_IDLE_SECONDS)
        while True:
            with server.accept()[0] as connection:
                if not guest.is_own(connection):
                    continue
                streams = socket.recv_fds(connection, 1, len(guest.STREAMS))[1]
                with connection.makefile("rb", buffering=0) as lines:
                    stage, sys.argv, sys.path[:], environment = json.loads(lines.readline())
                _preload_for(stage)
                if not os.fork():
                    server.close()
                    _run(connection, stage, streams, environment)
                for stream in streams:
                    os.close(stream)
            while stage != "plan" and for_tracking:
                _preload(for_tracking.pop())
            for name in _AHEAD.get(stage, ()):
                _preload(name)


def _end_with(dvc: psutil.Process) -> None:
    with suppress(psutil.Error):
        if dvc.is_running() and dvc.status() != psutil.STATUS_ZOMBIE:
            return
    os._exit(0)


def _preload_for(stage: str) -> None:
    """What fails here fails again in the fork, which can say so."""
    with suppress(Exception):
        plan = files.read_json(Path(sys.argv[1]), Plan)
        _preload(f"{package_of(plan.workflow)}.stages.{stage}")
        with_code(plan)  # keeps the parsed modules


def _preload(name: str) -> None:
    with suppress(Exception):
        found = pkgutil.resolve_name(name)
        if callable(found):
            found()
    gc.freeze()


def _become(connection: socket.socket, streams: list[int], environment: dict[str, str]) -> None:
    def follow_guest() -> None:
        with suppress(OSError):
            while connection.recv(1):
                os.kill(os.getpid(), signal.SIGUSR1)
        os._exit(1)

    for number, stream in zip(guest.STREAMS, streams, strict=True):
        os.dup2(stream, number)
        os.close(stream)
    out: Any = sys.stdout
    out.reconfigure(line_buffering=True)
    os.environ.update(environment)
    gc.enable()
    signal.signal(signal.SIGUSR1, signal.default_int_handler)
    threading.Thread(target=follow_guest, daemon=True).start()


def _run(connection: socket.socket, stage: str, *of_guest: Any) -> None:
    """Ends as a process would, but without taking its libraries apart."""
    status = 1
    try:
        with console.one_message_on_failure():
            _become(connection, *of_guest)
            run_here(stage)
        status = 0
    except SystemExit as end:
        if isinstance(end.code, str):
            print(end.code, file=sys.stderr)
        else:
            status = end.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(BaseException):
            atexit._run_exitfuncs()
            sys.stdout.flush()
        with suppress(OSError):
            connection.send(bytes([status]))
        os._exit(status)


if __name__ == "__main__":
    main(psutil.Process(int(sys.argv[1])))
