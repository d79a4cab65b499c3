"""Starting a process, or several under torchrun, and ending them all together."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import psutil

from dbn.errors import DBNError

if TYPE_CHECKING:
    from dbn.settings import Device, DistributedSettings

_LAUNCHED = "DBN_LAUNCHED"
_LOOPBACK_INTERFACES = {"linux": "lo", "darwin": "lo0"}  # elsewhere, Gloo chooses


def let_idle_threads_sleep() -> None:
    """OpenMP's spin for milliseconds, which on a busy machine starves those with work.

    It reads the setting once, so this must come before torch is imported.
    """
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")


def is_rank() -> bool:
    return _LAUNCHED in os.environ


def under_torchrun(settings: "DistributedSettings", device: "Device" = "cpu") -> None:
    """Run this script again as each of this machine's ranks, and wait for them."""
    if device != "cpu":
        from dbn.compute.devices import choose_device

        # Refused here it is one message; refused by the ranks, one each and torchrun's traceback.
        choose_device(device, settings.processes, settings.processes * settings.nodes)
    options = [f"--nproc-per-node={settings.processes}"]
    environment = {"OMP_NUM_THREADS": str(max(1, _cores() // settings.processes)), _LAUNCHED: "1"}
    if settings.nodes == 1:
        options += ["--standalone", "--local-addr=127.0.0.1"]
        if loopback := _LOOPBACK_INTERFACES.get(sys.platform):
            environment["GLOO_SOCKET_IFNAME"] = loopback
    elif address := os.environ.get("MASTER_ADDR"):
        options += [
            f"--nnodes={settings.nodes}",
            f"--node-rank={os.environ.get('NODE_RANK', 0)}",
            f"--master-addr={address}",
            f"--master-port={os.environ.get('MASTER_PORT', 29500)}",
        ]
    else:
        raise DBNError(
            "distributed.nodes is over 1. Set MASTER_ADDR to the first machine's address."
        )
    command = [sys.executable, "-m", "torch.distributed.run", *options, *sys.argv]
    # The ranks hold the other end of this pipe, and stop when it closes.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, env=environment | dict(os.environ)
    ) as job:
        if job.wait():
            raise DBNError("A rank failed; its message is above. `dvc repro` resumes the stage.")


def join() -> int:
    """Meet the other ranks, and return this one's number."""
    import torch
    import torch.distributed as dist

    _end_after(lambda: os.read(sys.stdin.fileno(), 1))
    has_gpus = torch.cuda.is_available()
    # Ranks outnumber the GPUs only to train on the CPU: `choose_device` refuses them cuda.
    if has_gpus and (gpu := int(os.environ["LOCAL_RANK"])) < torch.cuda.device_count():
        torch.cuda.set_device(gpu)
    with_nccl = has_gpus and dist.is_nccl_available()  # Windows has CUDA without it.
    dist.init_process_group("cpu:gloo,cuda:nccl" if with_nccl else "gloo")
    return dist.get_rank()


def leave() -> None:
    """Once training is over, every rank but the first ends here."""
    if is_rank():
        import torch.distributed as dist

        rank = dist.get_rank()
        dist.destroy_process_group()
        if rank:
            sys.exit(0)


def lineage() -> list[psutil.Process]:
    """This stage, and the shell through which DVC started it. bash gives way, but dash stays."""
    stage = psutil.Process()
    with suppress(psutil.Error):
        shell = psutil.Process(stage.ppid())
        if any(word.endswith(" ".join(sys.argv)) for word in shell.cmdline()):
            return [stage, shell]
    return [stage]


def end_with_parent() -> None:
    """A stage whose DVC was killed must not go on to write beside its successor."""
    parents = {process: process.ppid() for process in lineage()}

    def wait_until_orphaned() -> None:
        with suppress(psutil.NoSuchProcess):
            while all(process.ppid() == parent for process, parent in parents.items()):
                time.sleep(0.1)

    _end_after(wait_until_orphaned)


def _end_after(wait: Callable[[], object]) -> None:
    def watch() -> None:
        wait()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
