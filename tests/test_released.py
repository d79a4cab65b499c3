"""What the first release promised, held from outside. Later releases may add, but not take away.

`surface.yaml` lists its names and defaults. `project.tar.xz` is a project that it made and ran, on
made-up data, with `predicted.csv` as its answers for `new.csv`. Never regenerate either.
"""

import inspect
import json
import re
import shlex
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer.main
import yaml
from mlflow import MlflowClient
from mlflow.entities import ViewType
from projects import Project
from typer.testing import CliRunner

import dbn
from dbn import estimators
from dbn.cli.main import app
from dbn.project.params import read_params

STORED = Path(__file__).parent / "stored/format-1"
SURFACE = yaml.safe_load((STORED / "surface.yaml").read_text())
KEYS = SURFACE["params"]
LAYERS = {"rbm1": {"hidden": 12, "input": "data"}, "rbm2": {"hidden": 8, "input": "rbm1"}}
REQUIRED = {"data": {"source": "table.csv"}, "layers": LAYERS, "top": "rbm2"}


def plain(value):
    """As the surface holds it: lists for tuples, and text for paths."""
    return json.loads(json.dumps(value, default=str))


def invoke(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


# The names and their defaults


def read(params, folder):
    (folder / "params.yaml").write_text(yaml.safe_dump(plain(params)))
    return read_params(folder / "params.yaml")


def assert_holds(settings, expected):
    assert {key: plain(getattr(settings, key)) for key in expected} == expected


def assert_released_defaults(params):
    assert params.seed == KEYS["top_level"]["seed"]
    assert_holds(params.data, KEYS["data"])
    assert_holds(params.distributed, KEYS["distributed"])
    for layer in LAYERS:
        assert_holds(params.rbm_for(layer), KEYS["rbm"])
    for arm in KEYS["arms"]:
        assert_holds(params.finetune_for(arm), KEYS["finetune"])


def test_the_params_keep_their_defaults(tmp_path):
    params = read(REQUIRED, tmp_path)
    assert_released_defaults(params)
    assert_holds(params.generate, KEYS["generate"])
    params = read(REQUIRED | {"generate": {"up_down": {}}}, tmp_path)
    assert_holds(params.generate.up_down, KEYS["up_down"])


def test_every_released_key_is_accepted(tmp_path):
    every = REQUIRED | KEYS["top_level"]
    every |= {section: KEYS[section] for section in ("rbm", "finetune", "distributed")}
    every["data"] = REQUIRED["data"] | KEYS["data"]
    every["layers"] = {name: layer | KEYS["rbm"] for name, layer in LAYERS.items()}
    every["arms"] = dict.fromkeys(KEYS["arms"], KEYS["finetune"])
    every["generate"] = KEYS["generate"] | {"up_down": KEYS["up_down"]}
    params = read(every, tmp_path)
    assert_released_defaults(params)
    assert_holds(params.generate.up_down, KEYS["up_down"])


@pytest.mark.parametrize("name", SURFACE["commands"])
def test_a_command_takes_what_it_took(name):
    then, arguments, options = SURFACE["commands"][name], [], {}
    for param in typer.main.get_command(app).commands[name].params:
        form = {key: plain(getattr(param, key)) for key in ("required", "default", "multiple")}
        if param.param_type_name == "argument":
            arguments.append(form)
        else:
            options |= dict.fromkeys(param.opts, form)
    assert arguments[: len(then["arguments"])] == then["arguments"]
    assert {flag: options.get(flag) for flag in then["options"]} == then["options"]
    added = arguments[len(then["arguments"]) :]
    added += [form for flag, form in options.items() if flag not in then["options"]]
    assert not any(form["required"] for form in added)


def assert_takes(function, then):
    """Every call that was legal still is, and means the same."""
    signature = inspect.signature(function)
    now = [
        {"name": param.name, "kind": param.kind.name}
        | ({} if param.default is param.empty else {"default": plain(param.default)})
        for param in signature.parameters.values()
    ]
    names = {argument["name"] for argument in then}
    assert [argument for argument in then if argument not in now] == []
    positional = [argument for argument in then if argument["kind"] != "KEYWORD_ONLY"]
    assert now[: len(positional)] == positional
    signature.bind(**dict.fromkeys(names))  # raises if a new argument has no default


@pytest.mark.parametrize("name", SURFACE["estimators"])
def test_an_estimator_keeps_its_arguments_methods_and_attributes(name):
    then, kind = SURFACE["estimators"][name], getattr(estimators, name)
    assert name in estimators.__all__
    assert_takes(kind, then["arguments"])
    rows = pd.DataFrame(np.random.default_rng(0).random((20, 4)), columns=list("abcd"))
    model = kind(3, device="cpu", random_state=0).fit(rows, np.arange(20) % 2)
    for method, arguments in then["methods"].items():
        assert_takes(getattr(model, method), arguments)
    assert [key for key in then["inherited"] + then["attributes"] if not hasattr(model, key)] == []


@pytest.mark.parametrize("preset", SURFACE["presets"])
def test_a_preset_still_makes_a_project(preset, tmp_path):
    invoke("init", tmp_path, "--preset", preset)
    assert read_params(tmp_path / "params.yaml").data.source


def test_a_new_project_has_the_released_stages(tmp_path):
    invoke("init", tmp_path)
    project = Project(tmp_path)
    with project.params() as params:
        params.update(layers=LAYERS, top="rbm2")
    assert set(project.run("dvc stage list --name-only").split()) >= set(SURFACE["stages"])


# A finished project


def unpack(root):
    with tarfile.open(STORED / "project.tar.xz") as archive:
        archive.extractall(root, filter="data")
    return Project(root, tracking=True)


def committed(root):
    project = unpack(root)
    project.run(
        "git init --quiet && git config user.name tests && "
        "git config user.email tests@example.invalid && "
        "git add --all && git commit --quiet --message 'As released' && git tag released"
    )
    return project


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """To compare with. Nothing is run in it."""
    return unpack(tmp_path_factory.mktemp("original"))


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    """After `dbn summary` alone, whose output is `printed`."""
    project = committed(tmp_path_factory.mktemp("opened"))
    project.printed = project.run("dbn summary")
    return project


@pytest.fixture(scope="module")
def repinned(tmp_path_factory):
    """After a change of the pin and `dvc repro`, which ran the stages in `ran`.

    The git tag `released` has it as it was. The tests share it, so change only a copy.
    """
    project = committed(tmp_path_factory.mktemp("repinned"))
    path = project.root / "requirements.txt"
    pin = f"dbn-pipeline=={dbn.__version__}"
    path.write_text(re.sub(r"(?m)^dbn-pipeline==\S+", pin, path.read_text()))
    project.ran = project.repro()
    return project


def comparison(project):
    return json.loads((project.root / "reports/comparison.json").read_text())


def assert_stored_answers(path, original):
    then = pd.read_csv(original.root / "predicted.csv")
    pd.testing.assert_frame_equal(pd.read_csv(path)[then.columns], then, atol=1e-5)


def files_in(folder):
    paths = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def query(original, sql, *values):
    """The stored database is read without MLflow, so that nothing can alter what is expected."""
    with closing(sqlite3.connect(original.root / "mlflow.db")) as database:
        return database.execute(sql, values).fetchall()


def stored_runs(original):
    return dict(query(original, "SELECT run_uuid, name FROM runs"))


def client_of(project):
    return MlflowClient(f"sqlite:///{project.root / 'mlflow.db'}")


def runs_of(project):
    client = client_of(project)
    experiments = [found.experiment_id for found in client.search_experiments(ViewType.ALL)]
    return {run.info.run_id: run for run in client.search_runs(experiments, "", ViewType.ALL)}


def assert_stored_runs_are_whole(project, original, scratch):
    client, runs = client_of(project), runs_of(project)
    assert runs.keys() >= stored_runs(original).keys() != set()
    for run_id, name in stored_runs(original).items():
        info, data, own = runs[run_id].info, runs[run_id].data, "WHERE run_uuid = ?"
        assert (info.run_name, info.status, info.lifecycle_stage) == (name, "FINISHED", "active")
        assert data.params == dict(query(original, f"SELECT key, value FROM params {own}", run_id))
        tags = query(original, f"SELECT key, value FROM tags {own}", run_id)
        assert set(data.tags.items()) >= set(tags)
        points = [
            (point.key, point.step, point.value)
            for key in data.metrics
            for point in client.get_metric_history(run_id, key)
        ]
        then = query(original, f"SELECT key, step, value FROM metrics {own}", run_id)
        assert sorted(points) == sorted(then)
        if then := files_in(original.root / "mlartifacts" / run_id / "artifacts"):
            (folder := scratch / run_id).mkdir()
            assert files_in(client.download_artifacts(run_id, "", str(folder))) == then
    for model_id, run_id in query(original, "SELECT model_id, source_run_id FROM logged_models"):
        model, folder = client.get_logged_model(model_id), f"mlartifacts/models/{model_id}"
        assert model.source_run_id == run_id
        assert model.artifact_location == (project.root / folder / "artifacts").as_uri()
        assert files_in(project.root / folder).items() >= files_in(original.root / folder).items()


def test_an_arm_that_the_params_leave_out_takes_the_shared_settings(original):
    params = read_params(original.root / "params.yaml")
    rates = {arm: params.finetune_for(arm).learning_rate for arm in KEYS["arms"]}
    assert rates == {"pretrained": 0.03, "random": 0.05, "random_relu": 0.03}


def test_its_model_predicts_as_it_did(opened, original, tmp_path, monkeypatch):
    monkeypatch.chdir(opened.root)
    invoke("predict", "new.csv", "--out", tmp_path / "out.csv")
    assert_stored_answers(tmp_path / "out.csv", original)


def test_the_summary_prints_its_figures(opened, original):
    then = comparison(original)
    for name, scores in (then["arms"] | then["references"]).items():
        figures = [scores["validation"]["mean"], scores["test"]["mean"]]
        if gap := then["differences"].get(name):
            figures += [gap["mean"], gap["low"], gap["high"]]
        row = ".*".join(re.escape(f"{100 * figure:.2f}") for figure in figures)
        assert re.search(rf"(?m)^\W*{name}\s.*{row}", opened.printed), opened.printed
    assert comparison(opened) == then


def test_its_runs_are_whole_and_not_repeated(opened, original, tmp_path):
    assert runs_of(opened).keys() == stored_runs(original).keys()
    assert_stored_runs_are_whole(opened, original, tmp_path)


def test_its_logged_model_answers_as_it_did(opened, original, tmp_path):
    uri, run_id = re.search(r"runs:/(\w+)/model", opened.printed).group(0, 1)
    assert run_id in stored_runs(original)
    # In a process of its own, as a server would: the model carries the code that it was made by.
    script = (
        "import mlflow, pandas;"
        "rows = pandas.read_csv('new.csv', dtype={'age': float, 'calls': float});"
        f"answers = mlflow.pyfunc.load_model({uri!r}).predict(rows);"
        f"answers.to_csv({str(tmp_path / 'out.csv')!r}, index=False)"
    )
    opened.run(f"python -c {shlex.quote(script)}", MLFLOW_TRACKING_URI="sqlite:///mlflow.db")
    assert_stored_answers(tmp_path / "out.csv", original)


# The same project, rerun by this release


def test_a_new_pin_reruns_every_stage(repinned):
    assert repinned.ran >= set(SURFACE["stages"])


def test_the_rerun_leaves_the_projects_own_files_alone(repinned, original):
    scripts = [path.relative_to(original.root) for path in original.root.glob("pipeline/*.py")]
    assert scripts
    for name in ("dvc.yaml", "params.yaml", "data/table.csv", *scripts):
        assert (repinned.root / name).read_bytes() == (original.root / name).read_bytes(), name


def fields(value, path=()):
    """Each field's path and type. The entries of a list share a path."""
    found = {(path, type(value))}
    if isinstance(value, dict):
        found.update(*(fields(inner, (*path, key)) for key, inner in value.items()))
    elif isinstance(value, list):
        found.update(*(fields(inner, (*path, "[]")) for inner in value))
    return found


def test_the_comparison_keeps_its_fields_and_about_its_scores(repinned, original):
    now, then = comparison(repinned), comparison(original)
    assert fields(then) - fields(now) == set()
    assert now["arms"].keys() >= set(KEYS["arms"])
    for key in ("metric", "architecture", "test_rows", "folds", "labels"):
        assert now[key] == then[key]
    for group in ("arms", "references"):
        for name, scores in then[group].items():
            for split in ("validation", "test"):
                new, old = now[group][name][split], scores[split]
                assert len(new["seeds"]) == len(then["arms"]["pretrained"][split]["seeds"])
                # A few rows of 40 or 80. A net that learnt nothing is off by 0.3.
                assert new["mean"] == pytest.approx(old["mean"], abs=0.06), (name, split)


def test_the_old_runs_are_unchanged(repinned, original, tmp_path):
    assert_stored_runs_are_whole(repinned, original, tmp_path)


def test_each_new_result_has_one_run_beside_them(repinned, original):
    """A result that came out the same, byte for byte, keeps its old run."""
    changed = dict(repinned.outputs().items() - original.outputs().items())
    records = [name for name in changed if Path(name).name == "record.json"]
    runs, old = runs_of(repinned), stored_runs(original)
    new = [run for run_id, run in runs.items() if run_id not in old]
    assert sum("stage" in run.data.tags for run in new) == len(records)
    assert {run.info.status for run in runs.values()} == {"FINISHED"}
    assert len({run.info.experiment_id for run in runs.values()}) == 1


def test_the_old_models_can_be_had_back(repinned, original, tmp_path, monkeypatch):
    copy = Project(shutil.copytree(repinned.root, tmp_path / "copy"))
    copy.run("git checkout released -- dvc.lock && dvc checkout")
    assert copy.outputs().items() >= original.outputs().items()
    monkeypatch.chdir(copy.root)
    invoke("predict", "new.csv", "--out", tmp_path / "out.csv")
    assert_stored_answers(tmp_path / "out.csv", original)


def test_a_second_run_has_nothing_to_do(repinned):
    assert repinned.repro() == set()


# dbn upgrade


@pytest.fixture
def old(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return committed(tmp_path)


def append(path, text):
    path.write_text(path.read_text() + text)


def test_an_upgrade_gives_the_files_of_a_new_project_and_retrains_no_layer(repinned, tmp_path):
    copy = Project(shutil.copytree(repinned.root, tmp_path / "copy"))
    copy.run("dbn upgrade"), invoke("init", tmp_path / "new")
    for name in ("dvc.yaml", "requirements.txt"):
        assert (copy.root / name).read_text() == (tmp_path / "new" / name).read_text()
    assert files_in(copy.root / "pipeline") == files_in(tmp_path / "new/pipeline")
    assert "Wrote" not in copy.run("dbn upgrade")
    assert not [stage for stage in copy.repro() if stage.startswith(("prepare", "pretrain"))]
    assert comparison(copy) == comparison(repinned)


def test_an_upgrade_leaves_edited_files_alone_and_says_so(old):
    for name in ("dvc.yaml", "pipeline/plan.py"):
        append(old.root / name, "# Mine.\n")
    printed = old.run("dbn upgrade")
    assert re.findall(r"Left (\S+) alone", printed) == ["dvc.yaml", "pipeline/plan.py"]
    assert (old.root / "pipeline/plan.py").read_text().endswith("# Mine.\n")
    assert "dbn.pipeline" in (old.root / "pipeline/prepare.py").read_text()
    assert old.repro("plan") == {"plan"}


def test_a_script_whose_code_was_edited_is_refused_and_not_passed_over(old):
    append(old.root / "pipeline/plan.py", "print('mine')\n")
    old.run("dbn upgrade")
    message = old.run("dvc repro", fails=True)
    assert "pipeline/plan.py was edited" in message and "Traceback" not in message


def test_a_fourth_arm_asks_for_the_upgrade_and_an_empty_one_holds_it_up(old):
    with old.params() as params:
        params["arms"] |= {"mine": {"start": "random"}, "random_relu": None}
    (old.root / "requirements.txt").write_text(f"dbn-pipeline=={dbn.__version__}\n")
    assert "arms.mine needs a newer dvc.yaml" in old.run("dvc repro", fails=True)
    assert "arms.random_relu" in old.run("dbn upgrade", fails=True)
    assert old.run("git status --short dvc.yaml pipeline") == ""


def test_two_arms_that_are_one_net_are_shown_once_and_kept_under_both_names(repinned, tmp_path):
    copy = Project(shutil.copytree(repinned.root, tmp_path / "copy"))
    with copy.params() as params:
        params["arms"]["random_relu"] = params["arms"]["random"].copy()
    printed = copy.run("dvc repro")
    assert "not trained again" in printed and "random_relu, seed" not in printed
    assert not re.search(r"(?m)^random_relu +\d", printed) and re.search(
        r"(?m)^random +\d", printed
    )
    now, copied = comparison(copy), copy.outputs("results/random_relu")
    assert now["arms"]["random"] == now["arms"]["random_relu"]
    assert now["same_as"] == {"random_relu": "random"}
    script = "python pipeline/finetune.py plan/finetune@random_relu.json"
    assert "random_relu, seed" in copy.run(f"rm -r results/random && {script}")
    assert copy.outputs("results/random_relu") == copied
