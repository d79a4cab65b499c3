"""One tracked project on a table, made by the commands of docs/own-data.md, seen in MLflow."""

import io
import json
import re
import shutil

import pandas as pd
import pytest
from mlflow import MlflowClient
from playwright.sync_api import expect, sync_playwright
from projects import SMALL, Project, free_port, wait_for
from samples import REPOSITORY, customers

CLASSES = ("<script>alert(1)</script>", "=1+1", "$x$ a'b", "한국어")
COLUMN = "<b>$age$ a'b 나이"
GUIDE = (REPOSITORY / "docs/own-data.md").read_text()


def commands(heading):
    return re.search(rf"## {heading}\n.*?```sh\n(.*?)```", GUIDE, re.DOTALL)[1]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    home = Project(tmp_path_factory.mktemp("tracked"), tracking=True)
    table = customers(300, classes=CLASSES).assign(**{COLUMN: lambda rows: rows.age % 7})
    table.loc[::9, "spend"], table.loc[200:, "outcome"] = None, None
    table.insert(0, "id", [f"{n:04}" for n in range(300)])
    with pd.ExcelWriter(home.root / "customers.xlsx") as workbook:
        table.to_excel(workbook, index=False)
        for cell in workbook.sheets["Sheet1"]["F"]:
            cell.data_type = "s"  # the class =1+1 is text, not a formula
    home.run(commands("Make a project"))
    project = Project(home.root / "churn", tracking=True)
    table[:20].drop(columns="outcome").to_csv(project.root / "new.csv", index=False)
    with project.params() as params:
        params["data"] |= {"source": "data/customers.xlsx", "target": "outcome", "folds": 2}
        params["finetune"] = {"epochs": 5, "seeds": 2}
        params["generate"], params["rbm"] = SMALL["generate"], SMALL["rbm"]
    project.run(
        "git add . && git -c user.name=tests -c user.email=t@example.invalid commit -qm Start"
    )
    project.run(commands("Train"))
    return project


def stage_runs(uri):
    client = MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name("dbn").experiment_id])
    assert {run.info.status for run in runs} == {"FINISHED"}
    stages = {run.info.run_name.split()[0]: run for run in runs if "stage" in run.data.tags}
    assert len(stages) == len([run for run in runs if "stage" in run.data.tags]) == 9
    return client, stages, runs


def own_runs(project):
    return stage_runs(f"sqlite:///{project.root}/mlflow.db")


def test_every_stage_is_one_linked_run_and_seeds_nest(project):
    client, stages, runs = own_runs(project)
    commit = project.run("git rev-parse HEAD").strip()
    assert {run.data.tags["mlflow.source.git.commit"] for run in runs} == {commit}
    assert len({run.data.tags["data_hash"] for run in runs}) == 1
    ours = stages["pretrained"]
    assert ours.data.tags["built_on.pretrain.rbm1"] == stages["pretrain@rbm1"].info.run_id
    comparison = json.loads((project.root / "reports/comparison.json").read_text())
    for arm, result in comparison["arms"].items():
        run = stages[arm]
        assert run.data.params["init"] == arm and run.data.params["architecture"] == "75-256"
        assert run.info.run_name == f"{arm} 75-256"
        assert [given.dataset.name for given in run.inputs.dataset_inputs] == ["customers.xlsx"]
        assert run.data.metrics["validation_score"] == pytest.approx(result["validation"]["mean"])
        assert run.data.metrics["test_error_percent"] == pytest.approx(100 * result["test"]["mean"])
        assert run.data.metrics["test_error"] == pytest.approx(result["test"]["mean"])
        assert len(client.get_metric_history(run.info.run_id, "validation_error")) == 5
        assert sum(r.data.tags.get("mlflow.parentRunId") == run.info.run_id for r in runs) == 2
    assert "index.html" in {f.path for f in client.list_artifacts(stages["compare"].info.run_id)}


def test_the_guide_leads_to_served_predictions(project):
    project.run(commands("Predict"))
    ranked = pd.read_csv(project.root / "ranked.csv", dtype={"id": str})
    assert any(ranked[name].is_monotonic_decreasing for name in ranked.columns[2:])
    written = ranked.sort_values("id", ignore_index=True)
    assert list(written.pop("id")) == [f"{n:04}" for n in range(20)]
    assert "'=1+1" in set(written.prediction) and (project.root / "model.onnx").exists()
    client, stages, _ = own_runs(project)
    arms = [
        f"{arm}{end}" for arm in ("pretrained", "random", "random_relu") for end in ("", "-mean")
    ]
    names = {f"dbn.{name}" for name in (*arms, "constant", "linear", "boosting", "best")}
    assert {model.name for model in client.search_registered_models()} == names
    printed = project.run("dbn summary")
    assert "models:/dbn.best/1" in printed
    assert re.findall("runs:/.*", printed) == [f"runs:/{stages['pretrained'].info.run_id}/model"]
    mistyped = project.run("dbn predict new.csv --model bost --out x.csv", fails=True)
    assert "Choose from best, boosting" in mistyped
    port = str(free_port())
    serve, ask = (commands(name).replace("5001", port) for name in ("Serve", "Ask the server"))
    with project.serving(serve, f"http://127.0.0.1:{port}/ping"):
        answer = project.run(ask)
    served = pd.read_json(io.StringIO(json.dumps(json.loads(answer)["predictions"])))
    assert list(served.prediction) == list(written.prediction.str.removeprefix("'"))
    pd.testing.assert_frame_equal(served.iloc[:, 1:], written.iloc[:, 1:], atol=1e-6)


@pytest.fixture(scope="module")
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no Chromium on PATH")
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page(viewport={"width": 1800, "height": 1200})
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
        yield page


def test_the_report_is_self_contained_and_shows_users_text_as_text(project, page):
    page.goto((project.root / "reports/index.html").as_uri())
    for text in (*CLASSES, COLUMN, "cross-validation", "gradient boosting", "companion"):
        assert text in page.inner_text("body")
    assert page.locator("script, b, link").count() == 0
    loaded = page.evaluate(
        "[...document.images].map(i => i.src.startsWith('data:') && i.width > 0)"
    )
    assert loaded and all(loaded)


def test_the_link_lands_on_the_arms_curves(project, page):
    port = free_port()
    with project.serving(f"dbn ui --port {port}", f"http://127.0.0.1:{port}/health") as server:
        page.goto(next(line.strip() for line in server.stdout if "http://" in line))
        for name in ("pretrained 75-256", "random 75-256", "random_relu 75-256", "linear model"):
            expect(page.get_by_role("link", name=name, exact=True)).to_be_visible(timeout=90_000)
        gap = re.compile(r"Test gaps to pretrained 75-256.*random \S+ \[\S+, \S+\]")
        expect(page.get_by_text(gap)).to_be_in_viewport()
        overlaid = page.locator(".scatterlayer", has=page.locator(".trace:nth-child(2)"))
        expect(overlaid.first).to_be_in_viewport(timeout=90_000)
        expect(page.locator(".barlayer .point").nth(5)).to_be_in_viewport(timeout=90_000)
        assert "is taken" in project.run(f"dbn ui --port {port}", fails=True)


def test_runs_survive_a_move_an_interrupted_sync_and_a_deleted_database(project, tmp_path):
    moved = Project(shutil.copytree(project.root, tmp_path / "a b"), tracking=True)
    client, before, everything = own_runs(moved)
    client.update_run(before["compare"].info.run_id, status="RUNNING")
    moved.run("dbn summary")
    client, after, _ = own_runs(moved)
    assert [name for name in after if after[name].info.run_id != before[name].info.run_id] == [
        "compare"
    ]
    assert after["prepare"].info.artifact_uri.startswith(moved.root.as_uri())
    assert client.list_artifacts(after["prepare"].info.run_id)

    again = Project(moved.root.rename(tmp_path / "again"), tracking=True)
    again.run("rm mlflow.db && dbn summary")
    assert len(own_runs(again)[2]) == len(everything)


@pytest.mark.release
def test_a_server_that_is_down_or_dies_costs_a_warning_and_gets_the_runs_later(project, tmp_path):
    copy, port = (
        Project(shutil.copytree(project.root, tmp_path / "copy"), tracking=True),
        free_port(),
    )
    uri = f"http://127.0.0.1:{port}"
    output = copy.run("dvc repro -fs pretrain@rbm1", MLFLOW_TRACKING_URI=uri)
    assert "MLflow was not updated" in output and copy.outputs() == project.outputs()
    server = f"mlflow server --backend-store-uri sqlite:///server.db --port {port} --workers 1"
    server = f"MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false {server} > server.log 2>&1"
    with copy.serving(server, f"{uri}/health"):
        syncing, client = copy.start("dbn summary", MLFLOW_TRACKING_URI=uri), MlflowClient(uri)
        wait_for(lambda: client.search_runs(["1"], "attributes.status = 'RUNNING'"))
    assert "MLflow was not updated" in syncing.communicate(timeout=120)[0]
    assert syncing.returncode == 0
    with copy.serving(server, f"{uri}/health"):
        copy.run("dbn summary", MLFLOW_TRACKING_URI=uri)
        client, stages, _ = stage_runs(uri)
        first_layer = stages["pretrain@rbm1"].info.run_id
        assert len(client.get_metric_history(first_layer, "dead_share")) == 6


def test_tracking_changes_no_result(project, tmp_path):
    untracked = Project(shutil.copytree(project.root, tmp_path / "copy"))
    untracked.run("dvc repro -fs pretrain@rbm1")
    assert untracked.outputs() == project.outputs()
