"""Small real projects, driven by the real `dvc` and `dbn` commands."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import time
import urllib.request

import numpy as np
import warm
import yaml
from oracles import patterns

from dbn.project.scaffold import lay_out

SMALL = {
    "data": {"source": "data/bars.npz", "folds": 1},
    "rbm": {"epochs": 6},
    "layers": {"rbm1": {"hidden": 12, "input": "data"}, "rbm2": {"hidden": 8, "input": "rbm1"}},
    "top": "rbm2",
    "finetune": {"epochs": 4, "seeds": 2, "learning_rate": 0.03},
    "generate": {"gibbs_steps": 10, "ais_steps": 10},
}


class Project:
    def __init__(self, root, tracking=False, cold=False):
        """A `cold` project starts each stage as a plain process."""
        self.root = root
        self.environment = {} if tracking else {"DBN_TRACKING": "off"}
        if not cold:
            self.environment["DBN_PRELOAD"] = "off"
            self.environment["PATH"] = f"{warm.commands()}{os.pathsep}{os.environ['PATH']}"

    @classmethod
    def create(cls, root, tracking=False, cold=False, **params):
        lay_out(root, None)
        pixels, which = patterns(200, 24, flip=0.2)
        np.savez(root / "data/bars.npz", images=pixels.reshape(-1, 8, 3), labels=which)
        (root / "params.yaml").write_text(yaml.safe_dump(SMALL | params, sort_keys=False))
        project = cls(root, tracking, cold)
        project.run("git config user.name tests && git config user.email tests@example.invalid")
        return project

    def start(self, command, **environment):
        return subprocess.Popen(
            ["bash", "-ec", command],
            cwd=self.root,
            env=os.environ | self.environment | environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, command, fails=False, **environment):
        process = self.start(command, **environment)
        output, _ = process.communicate(timeout=400)
        assert bool(process.returncode) == fails, output
        return output

    def repro(self, targets=""):
        """The stages that really ran."""
        return set(re.findall(r"Running stage '(.*)'", self.run(f"dvc repro {targets}")))

    @contextlib.contextmanager
    def params(self):
        path = self.root / "params.yaml"
        params = yaml.safe_load(path.read_text())
        yield params
        path.write_text(yaml.safe_dump(params, sort_keys=False))

    @contextlib.contextmanager
    def serving(self, command, url):
        process = self.start(command)
        try:
            wait_for(lambda: process.poll() is not None or answers(url))
            assert process.poll() is None, process.stdout.read()
            yield process
        finally:
            kill_group(process)

    def outputs(self, *folders):
        folders = folders or ("artifacts", "results")
        paths = [path for name in folders for path in (self.root / name).rglob("*.*")]
        return {str(path.relative_to(self.root)): path.read_bytes() for path in paths}


def kill_group(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def answers(url):
    with contextlib.suppress(OSError):
        return urllib.request.urlopen(url, timeout=5).status == 200
    return False


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result
