"""The choice of device and network for several processes. The hardware is only pretended."""

import sys

import pytest
import torch

from dbn.compute.devices import Compute, choose_device
from dbn.compute.ranks import Ranks
from dbn.errors import DBNError
from dbn.project import launch
from dbn.settings import DistributedSettings


@pytest.fixture
def pretend(monkeypatch):
    def machine(gpus=0, mps=False):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)

    return machine


def test_mps_is_for_one_process(pretend):
    pretend(mps=True)
    assert choose_device("auto", 1, 1) == "mps"
    assert choose_device("auto", 2, 2) == choose_device("auto", 1, 2) == "cpu"
    with pytest.raises(DBNError, match=r"mps .* several processes\. Use auto or cpu"):
        choose_device("mps", 1, 2)


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_each_rank_of_a_machine_needs_its_own_gpu(pretend, monkeypatch, device):
    pretend(gpus=2)
    monkeypatch.setattr(Ranks, "current", lambda: Ranks(0, 6))
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    assert Compute.resolve(device, "float32").device.type == "cuda"
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "3")
    assert Compute.resolve("cpu").device.type == "cpu"
    with pytest.raises(DBNError, match="Lower it to 2, or set device to cpu"):
        Compute.resolve(device)
    with pytest.raises(DBNError, match="Lower it to 2, or set device to cpu"):
        launch.under_torchrun(DistributedSettings(processes=3), device)


@pytest.mark.parametrize(("platform", "name"), [("linux", "lo"), ("darwin", "lo0"), ("win32", "")])
def test_gloo_gets_only_this_systems_loopback(monkeypatch, tmp_path, capfd, platform, name):
    echo = tmp_path / "python"
    echo.write_text('#!/bin/sh\necho "$GLOO_SOCKET_IFNAME"')
    echo.chmod(0o700)
    with monkeypatch.context() as patch:
        patch.delenv("GLOO_SOCKET_IFNAME", raising=False)
        patch.setattr(sys, "executable", str(echo))
        patch.setattr(sys, "platform", platform)
        patch.setattr(launch, "_cores", lambda: 2)
        launch.under_torchrun(DistributedSettings(processes=2))
    assert capfd.readouterr().out.strip() == name
