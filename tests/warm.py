"""Runs stage scripts and `dbn` in forks of a process that has imported the slow libraries.

Importing torch and MLflow takes a tiny stage ten times as long as its work. The package itself is
imported afresh in each fork. Tests of kills, ranks and installs use plain processes instead.
"""

import atexit
import functools
import json
import os
import socket
import sys

SLOW = (
    "torch pandas pyarrow.parquet scipy.optimize sklearn.ensemble sklearn.calibration "
    "matplotlib.figure mlflow.pyfunc mlflow.store.tracking.sqlalchemy_store"
)


@functools.cache
def commands():
    """A folder for the front of PATH, with a `python` and a `dbn`."""
    import shutil
    import subprocess
    import tempfile
    from pathlib import Path

    folder, real = Path(tempfile.mkdtemp()), Path(sys.executable).parent
    ask = f"exec '{sys.executable}' -S '{__file__}' '{folder}/socket'"
    for name, warm, script in (("python", "pipeline/*", ""), ("dbn", "[!u]*", f"'{real}/dbn'")):
        cases = f'{warm}) {ask} {script} "$@";; *) exec \'{real / name}\' "$@";;'
        (folder / name).write_text(f'#!/bin/sh\ncase "$1" in {cases} esac\n')
        (folder / name).chmod(0o755)
    command = [sys.executable, __file__, folder / "socket"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE)
    atexit.register(lambda: (server.kill(), shutil.rmtree(folder)))
    assert server.stdout.readline() == b"ready\n"
    return folder


def serve(address):
    import gc
    import importlib
    import runpy
    import signal
    import traceback

    os.environ["MLFLOW_LOGGING_LEVEL"] = "ERROR"  # read on import
    for name in SLOW.split():
        importlib.import_module(name)
    importlib.import_module("numba").njit(lambda: 0)()  # which sets its compiler up
    importlib.import_module("mlflow.utils.requirements_utils")._init_packages_to_modules_map()
    importlib.import_module("sqlalchemy.orm").configure_mappers()
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    server = socket.create_server(address, family=socket.AF_UNIX)
    print("ready", flush=True)
    while (client := server.accept()[0]) and os.fork():
        client.close()

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
    sys.argv, folder, environment = json.loads(client.makefile().readline())
    os.chdir(folder), os.environ.clear(), os.environ.update(environment)
    sys.path[0], status = os.path.dirname(os.path.abspath(sys.argv[0])), 0  # noqa: PTH100, PTH120
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as end:
        status = 1 if isinstance(end.code, str) else end.code or 0
        print(end.code if isinstance(end.code, str) else "", end="", file=sys.stderr)
    except BaseException:
        status = 1
        traceback.print_exc()
    sys.stdout.flush(), sys.stderr.flush()
    client.send(bytes([status]))
    os._exit(0)


def ask(address, *arguments):
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], [0, 1, 2])
        request = [arguments, os.getcwd(), dict(os.environ)]  # noqa: PTH109
        server.sendall(json.dumps(request).encode() + b"\n")
        sys.exit(ord(server.recv(1) or b"\1"))


if __name__ == "__main__":
    ask(*sys.argv[1:]) if sys.argv[2:] else serve(sys.argv[1])
