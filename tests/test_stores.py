"""Small hand-written records, tracked in stores as people really have them."""

import http.client
import shutil
import socket
import sqlite3
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from mlflow import MlflowClient
from projects import Project, free_port

from dbn.store import files
from dbn.store.records import RECORD, Record, Run, record_key
from dbn.tracking.database import tracking_uri
from dbn.tracking.sync import track

AWKWARD = "does it help? my%20proj #1"
NOTE = "Some words.\n" * 10_000


def write_result(root, stage):
    (root / stage).mkdir(parents=True, exist_ok=True)
    run = Run(name=stage, curves={"loss": [3, 2, 1]}, children=[Run(name="seed")])
    record = Record(stage=stage, run=run, built_on={}, content_hash="c", data_hash="d")
    files.write_json(root / stage / RECORD, record)
    (root / stage / "note.txt").write_text(NOTE)


def sync(root, stage="first"):
    write_result(root, stage)
    tracked = track(root, [stage], root.joinpath)
    return tracked and tracked.runs[stage]


def client_of(root):
    return MlflowClient(tracking_uri(root))


def update(root, change):
    with closing(sqlite3.connect(root / "mlflow.db")) as database, database:
        database.execute(f"UPDATE {change}")


def note_of(root, run):
    """Read through the stored address, since a client remembers where it last saw a run."""
    address = client_of(root).get_run(run).info.artifact_uri
    inside = address.removeprefix(f"{root.as_uri()}/")
    assert inside != address
    return (root / inside / "note.txt").read_text()


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Creating a database takes seconds, so the tests copy this one."""
    root = tmp_path_factory.mktemp("stores") / AWKWARD
    return root, sync(root)


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original[0], tmp_path / "project")


def test_a_new_database_stays_inside_an_awkward_path(original):
    root, run = original
    assert list(root.parent.iterdir()) == [root] and (root / "mlflow.db").exists()
    assert note_of(root, run) == NOTE


@pytest.mark.parametrize("name", ["does it help?", "my%20proj", "project/mlartifacts 2"])
def test_a_moved_project_keeps_its_runs_and_writes_nothing_outside(original, tmp_path, name):
    before, run = original
    untouched = sorted(before.parent.rglob("*"))
    root = shutil.copytree(before, tmp_path / name)
    assert sync(root) == run
    assert note_of(root, run) == note_of(root, sync(root, "second")) == NOTE
    assert len(client_of(root).get_metric_history(run, "loss")) == 3
    assert list(root.parent.iterdir()) == [root] and sorted(before.parent.rglob("*")) == untouched


def test_a_move_is_followed_without_the_old_artifacts(root):
    shutil.rmtree(root / "mlartifacts")
    assert note_of(root, sync(root, "second")) == NOTE


def test_a_move_takes_models_along_whichever_experiment_is_named(original, root, monkeypatch):
    sync(root)
    client = client_of(root)
    model = client.create_logged_model("1", "model")
    client.create_registered_model("best")
    client.create_model_version("best", model.artifact_location)
    moved = root.rename(root.with_name("moved"))
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "new")
    assert note_of(moved, sync(moved)) == note_of(moved, original[1])
    client = client_of(moved)
    location = client.get_logged_model(model.model_id).artifact_location
    assert location.startswith(moved.as_uri())
    assert client.get_model_version_download_uri("best", "1") == location


@pytest.mark.parametrize("name", ["Default", "theirs"])
def test_an_experiment_made_by_others_is_no_sign_of_a_move(root, monkeypatch, name):
    sync(root)
    client = client_of(root)
    kind = {"mlflow.experimentKind": "custom_model_development"}
    client.create_experiment("theirs", (root.parent / "mlartifacts").as_uri(), kind)
    client.create_experiment("beside", (root / "mlartifacts2").as_uri())

    def locations(client):
        return {found.name: found.artifact_location for found in client.search_experiments()}

    before = locations(client)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", name)
    run = sync(root)
    assert sync(root) == run and locations(client) == before
    moved = root.rename(root.with_name("moved"))
    assert sync(moved) == run
    ours = {"dbn": f"{moved.as_uri()}/mlartifacts", "Default": f"{moved.as_uri()}/mlartifacts/0"}
    assert locations(client_of(moved)) == before | ours


@pytest.mark.parametrize(
    "change",
    [
        "experiments SET artifact_location = 'mlflow-artifacts:/0' WHERE name = 'Default'",
        "runs SET artifact_uri = replace(artifact_uri, '/' || run_uuid, substr(run_uuid, 2))",
    ],
    ids=["made by MLflow itself", "with clipped run ids"],
)
def test_other_databases_follow_a_move(root, change):
    update(root, change)
    assert note_of(root, sync(root)) == NOTE


def test_only_our_own_unfinished_runs_are_removed(original, root):
    client, cut_off = client_of(root), original[1]
    client.update_run(cut_off, status="RUNNING")
    client.create_logged_model("1", "model", source_run_id=cut_off)
    tags = {"result": record_key(root / "first"), "workspace": "a colleague's"}
    theirs = client.create_run("1", tags=tags | {"stage": "first"}).info.run_id
    seed = client.create_run("1", tags=tags | {"mlflow.parentRunId": theirs}).info.run_id
    client.set_terminated(seed)
    ours = sync(root)
    left = {run.info.run_id: run.info.status for run in client.search_runs(["1"])}
    assert len(left) == 4 and cut_off not in left and not client.search_logged_models(["1"])
    assert [left[run] for run in (ours, theirs, seed)] == ["FINISHED", "RUNNING", "FINISHED"]


def test_every_page_of_runs_is_read(original, root, monkeypatch):
    search = MlflowClient.search_runs
    client, run = client_of(root), original[1]
    for _ in range(3):
        client.create_run(
            "1", tags={"result": record_key(root / "first"), "mlflow.parentRunId": run}
        )
    with monkeypatch.context() as patch:
        # A server may answer with fewer runs than it was asked for.
        patch.setattr(
            MlflowClient, "search_runs", lambda *a, **k: search(*a, **k | {"max_results": 1})
        )
        assert sync(root) == run
        client.update_run(run, status="RUNNING")
        assert sync(root) != run
    assert len(client.search_runs(["1"])) == 2


def test_an_experiment_in_a_copy_reaches_a_relative_store_with_its_own_commit(root, monkeypatch):
    write_result(root, "second")
    (root / "stage.py").write_text(
        "import os, pathlib, dbn.tracking.sync as sync\n"
        "sync.track(pathlib.Path(os.environ['DVC_ROOT']), ['second'], pathlib.Path)"
    )
    # HEAD moves on before the stage runs, as it does while an experiment waits in the queue.
    later = "git -C $DVC_ROOT commit -q --allow-empty -m Later"
    (root / "dvc.yaml").write_text(f"stages: {{only: {{cmd: {later} && python stage.py}}}}")
    project = Project(root, tracking=True)
    baseline = project.run(
        "git init -q; git config user.name tests; git config user.email tests@example.invalid; "
        "mkdir .dvc; touch .dvc/config; echo /tmp > .dvc/.gitignore; "
        "git add .dvc dvc.yaml stage.py second; git commit -qm Start; git rev-parse HEAD"
    )
    project.run("dvc exp run --temp", MLFLOW_TRACKING_URI="sqlite:///mlflow.db")
    (run,) = client_of(root).search_runs(["1"], "tags.stage = 'second'")
    assert run.data.tags["mlflow.source.git.commit"] == baseline.strip()
    assert project.run("git rev-parse HEAD") != baseline and note_of(root, run.info.run_id) == NOTE


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("sqlite:///runs/a.db?timeout=9", "sqlite:////my%20x/runs/a.db?timeout=9"),
        ("sqlite:////shared/a.db", "sqlite:////shared/a.db"),
        ("mlruns", "file:///my%20x/mlruns"),
        ("databricks", "databricks"),
    ],
)
def test_only_relative_paths_start_at_the_project(monkeypatch, given, meant):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", given)
    assert tracking_uri(Path("/my x")).replace(" ", "%20") == meant


def test_a_warning_keeps_its_cause_and_remedy(root, capsys):
    update(root, "alembic_version SET version_num = '451aebb31d03'")
    assert sync(root) is None
    warning = capsys.readouterr().err
    assert "out-of-date database schema" in warning and "mlflow db upgrade" in warning


@pytest.fixture(scope="module")
def server(original, tmp_path_factory):
    """What `dbn ui` starts. It also takes uploads for the experiment `remote`."""
    root, port = shutil.copytree(original[0], tmp_path_factory.mktemp("ui") / AWKWARD), free_port()
    sync(root)
    client_of(root).create_experiment("remote", "mlflow-artifacts:/remote")
    script = "import pathlib; from dbn.tracking import sync, ui; "
    script += f"ui.serve(pathlib.Path.cwd(), '1', {port})"
    url = f"http://127.0.0.1:{port}"
    with Project(root, tracking=True).serving(f'python -c "{script}"', f"{url}/health"):
        yield root, port


def test_the_ui_shows_artifacts_from_an_awkward_path(original, server):
    root, port = server
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", f"/get-artifact?path=note.txt&run_uuid={original[1]}")
    assert connection.getresponse().read().decode() == NOTE
    assert list(root.parent.iterdir()) == [root]


@contextmanager
def proxy(port, trouble):
    """`trouble` sees each request, and may wait, or give a status to answer with instead."""

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, content = trouble(self), b"{}"
            if not status:
                behind = http.client.HTTPConnection("127.0.0.1", port)
                behind.request(self.command, self.path, body, dict(self.headers))
                answer = behind.getresponse()
                status, content = answer.status, answer.read()
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Retry-After", "3600" if status == 503 else "0")
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_POST = do_PUT = relay

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{relay.server_port}"
        finally:
            relay.shutdown()


def test_a_429_at_every_endpoint_and_a_slow_upload_lose_nothing(server, tmp_path, monkeypatch):
    seen = set()

    def trouble(request):
        if request.path not in seen:
            seen.add(request.path)
            return 429
        return time.sleep(5.2 if request.command == "PUT" else 0)

    with proxy(server[1], trouble) as uri:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "remote")
        run = sync(tmp_path)
    assert (server[0] / f"mlartifacts/remote/{run}/artifacts/note.txt").read_text() == NOTE


@pytest.mark.parametrize("cause", ["refused", "timed out", "503"])
def test_a_dead_server_costs_seconds_and_is_named(tmp_path, monkeypatch, capsys, cause):
    with socket.create_server(("127.0.0.1", 0)) as mute, proxy(None, lambda _: 503) as gateway:
        port = {"refused": free_port(), "timed out": mute.getsockname()[1]}.get(cause)
        uri = f"http://127.0.0.1:{port}" if port else gateway
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri.replace("//", "//me:secret@"))
        began = time.monotonic()
        assert sync(tmp_path) is None and time.monotonic() - began < 15
    warning = capsys.readouterr().err
    assert f"{uri} does not answer" in warning and cause in warning and "secret" not in warning
    assert "MLFLOW_TRACKING_URI" in warning and "dbn summary" in warning
