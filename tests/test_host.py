"""Stages as forks of one process that has imported the libraries."""

import os
import signal
import sys

import psutil
import pytest
from projects import Project, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="stages fork on Linux alone")

REPORT = """
import os, sys, psutil
def start(network):
    print("parent:", *psutil.Process().parent().cmdline()[-2:-1], os.environ["DVC_STAGE"])
    if os.path.exists("fail"):
        raise KeyError("the user's own fault")
"""


def hosts(project):
    found = psutil.process_iter(["cmdline", "cwd"])
    here = (x for x in found if x.info["cwd"] == str(project.root))
    return [x for x in here if "dbn.stages.host" in (x.info["cmdline"] or ())]


def test_forked_stages_give_the_same_bytes_their_own_output_and_leave_nothing_running(tmp_path):
    arms = {"pretrained": {}, "mine": {"start": "own:start"}}
    project = Project.create(tmp_path, cold=True, arms=arms)
    (tmp_path / "own.py").write_text(REPORT)
    assert "parent: dbn.stages.host finetune@mine" in project.run("dvc repro finetune@mine")
    wait_for(lambda: not hosts(project), 30)
    forked = project.outputs()
    alone = project.run("dvc repro -fs pretrain@rbm1 finetune@mine", DBN_PRELOAD="off")
    assert "finetune@mine" in alone and "dbn.stages.host" not in alone
    assert project.outputs() == forked
    (tmp_path / "fail").touch()
    assert 'KeyError: "the user\'s own fault"' in project.run(
        "dvc repro -fs finetune@mine", fails=True
    )


def test_ctrl_c_stops_a_forked_stage_with_one_word(tmp_path):
    project = Project.create(tmp_path, cold=True, rbm={"epochs": 1_000_000})
    running = project.start("exec dvc repro pretrain@rbm1")
    wait_for(lambda: list(tmp_path.glob(".scratch/pretrain@rbm1/*/rbm1*")))
    assert len(hosts(project)) == 2
    os.killpg(running.pid, signal.SIGINT)
    output, _ = running.communicate(timeout=60)
    assert running.returncode and "Interrupted." in output and "Traceback" not in output
    wait_for(lambda: not hosts(project), 30)
