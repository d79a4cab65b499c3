import json
from pathlib import Path

import psutil
import pytest
from projects import Project, free_port, wait_for


def test_the_averaged_update_equals_one_processes():
    launch = (
        "python -m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
    )
    output = Project(Path(__file__).parent).run(f"{launch} two_ranks.py")
    assert "rank 0 agrees" in output and "rank 1 agrees" in output


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    project = Project.create(
        tmp_path_factory.mktemp("team"),
        cold=True,
        rbm={"epochs": 120, "algorithm": "pcd", "batch_size": 46},
        layers={"rbm1": {"hidden": 12, "input": "data"}},
        top="rbm1",
        distributed={"processes": 2},
    )
    project.repro("finetune@random")
    return project, project.outputs("artifacts/rbm1")


def test_a_killed_rank_fails_the_stage_which_then_resumes(team):
    project, unbroken = team
    assert json.loads(unbroken["artifacts/rbm1/record.json"])["run"]["params"]["ranks"] == "2"
    running = project.start("dvc repro -fs pretrain@rbm1")
    wait_for(lambda: list(project.root.glob(".scratch/pretrain@rbm1/*/rbm1*")))
    family = psutil.Process(running.pid).children(recursive=True)
    next(process for process in family if process.environ().get("RANK") == "1").kill()
    assert "A rank failed" in running.communicate(timeout=120)[0] and running.returncode
    assert "Resuming rbm1" in project.run("dvc repro -fs pretrain@rbm1")
    assert project.outputs("artifacts/rbm1") == unbroken


def test_two_nodes_on_loopback_equal_two_processes(team):
    project, unbroken = team
    with project.params() as params:
        params["distributed"] = {"nodes": 2}
    project.repro("plan")
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    second = project.start(
        "python pipeline/pretrain.py plan/pretrain@rbm1.json", NODE_RANK="1", **meeting
    )
    assert "Running stage 'pretrain@rbm1'" in project.run("dvc repro pretrain@rbm1", **meeting)
    assert second.wait(timeout=60) == 0
    assert project.outputs("artifacts/rbm1") == unbroken
