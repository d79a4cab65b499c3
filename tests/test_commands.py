"""The `dbn` commands that use a model, on models trained here."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from oracles import patterns
from PIL import Image
from samples import REPOSITORY, customers, final_of, prepared, prepared_table, run_arm
from typer.testing import CliRunner

from dbn.cli.main import app
from dbn.compute.devices import CPU
from dbn.compute.rows import Rows
from dbn.errors import DBNError
from dbn.estimators import RBMTransformer
from dbn.models.belief import Belief
from dbn.models.predictor import Predictor
from dbn.settings import LayerShape, RBMSettings

TABLE = customers(400, classes=("007", "NA"))
TABLE.loc[::15, "spend"], TABLE.loc[::17, "plan"] = None, None
PIXELS, WHICH = patterns(300, 48)
IMAGES = (255 * PIXELS).astype(np.uint8).reshape(-1, 16, 3)


def dbn(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def train(dataset, root):
    encoder, settings = dataset.info.encoder, RBMSettings(epochs=60, sparsity_target=None)
    shapes = {f"rbm{n}": LayerShape(hidden=24 // n, units="bernoulli") for n in (1, 2)}
    belief = Belief(encoder).pretrained(Rows.of(dataset.rows), shapes, settings, 0, CPU)
    belief.save(root / "results/generate")
    tuning = {"epochs": 10, "seeds": 1, "learning_rate": 0.02}
    result = run_arm("pretrained", dataset, stack=belief.stack, **tuning)
    final_of(result, dataset, shapes)[""].save(root / "results/pretrained")
    return root


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    made = {}
    for name, target in (("classify", "outcome"), ("regress", "age"), ("reconstruct", None)):
        root = tmp_path_factory.mktemp(name)
        made[name] = train(prepared_table(TABLE, root, target=target, folds=1), root)
    root = tmp_path_factory.mktemp("images")
    np.savez(root / "seen.npz", x=IMAGES[WHICH < 2], y=WHICH[WHICH < 2])
    return made | {"images": train(prepared(root / "seen.npz", folds=1), root)}


@pytest.fixture
def enter(roots, monkeypatch):
    return lambda name: monkeypatch.chdir(roots[name])


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_predict_matches_columns_by_name_and_keeps_order_and_labels(enter):
    enter("classify")
    TABLE[TABLE.columns[::-1]].assign(extra=1).to_csv("new.csv", index=False, sep=";", decimal=",")
    TABLE[:1].to_parquet("one.parquet")
    dbn("predict", "new.csv", "--out", "all.csv"), dbn("predict", "one.parquet", "--out", "one.csv")
    answer = read("all.csv")
    assert list(answer) == ["prediction", "probability_007", "probability_NA"]
    assert (answer.prediction == TABLE.outcome).mean() > 0.95
    pd.testing.assert_frame_equal(read("one.csv"), answer[:1])


def test_unknown_levels_warn_and_missing_columns_stop(enter):
    enter("classify")
    TABLE.assign(plan="gold").to_csv("new.csv", index=False)
    assert "such as 'gold'" in dbn("predict", "new.csv", "--out", "out.csv")
    TABLE.assign(spend=100 * TABLE.spend).to_csv("new.csv", index=False)
    assert "column 'spend' is far outside" in dbn("predict", "new.csv", "--out", "out.csv")
    TABLE.drop(columns="age").to_csv("new.csv", index=False)
    with pytest.raises(DBNError, match="needs the column 'age'"):
        dbn("predict", "new.csv", "--out", "out.csv")
    with pytest.raises(DBNError, match="overwrite the input"):
        dbn("predict", "new.csv", "--out", "new.csv")


def test_predict_names_the_images_of_a_folder(enter, tmp_path):
    enter("images")
    for name, image in zip(("=cmd.png", "a b.png"), IMAGES, strict=False):
        Image.fromarray(image).resize((6, 32), Image.Resampling.NEAREST).save(tmp_path / name)
    dbn("predict", tmp_path, "--out", "out.csv")
    assert read("out.csv").iloc[:, :2].to_numpy().tolist() == [["'=cmd.png", "0"], ["a b.png", "1"]]


def test_embed_writes_any_layer(enter):
    enter("classify")
    dbn("embed", "table.csv", "--out", "top.npy")
    dbn(
        "embed", "table.csv", "--out", "low.csv", "--layer", "rbm1", "--model", "results/pretrained"
    )
    assert np.load("top.npy").shape == (400, 12) and read("low.csv").shape == (400, 24)
    with pytest.raises(DBNError, match="Choose from rbm1, rbm2"):
        dbn("embed", "table.csv", "--out", "x.csv", "--layer", "rbm3")


@pytest.mark.parametrize("name", ["classify", "regress", "reconstruct", "images"])
def test_onnx_gives_the_same_answers_from_raw_input(enter, name):
    enter(name)
    dbn("export")
    session = onnxruntime.InferenceSession("model.onnx")
    if name == "images":
        np.save(source := "new.npy", IMAGES)
        feed = {"input": IMAGES.astype(np.float32)}
    else:
        table = TABLE.copy()
        table.loc[1, "spend"], table.loc[2, "plan"] = 1e7, "gold"
        table.to_csv(source := "new.csv", index=False)
        feed = {
            entry.name: table[entry.name].fillna("").replace("NA", "").to_numpy(object)
            if "string" in entry.type
            else table[entry.name].to_numpy(float)
            for entry in session.get_inputs()
        }
    dbn("predict", source, "--out", "out.parquet")
    expected, outputs = pd.read_parquet("out.parquet"), session.run(None, feed)
    if name in ("classify", "images"):
        assert list(outputs.pop(0)) == list(expected.prediction)
    columns = expected.prediction if name == "regress" else expected.iloc[:, 1:]
    np.testing.assert_allclose(outputs[0], columns, atol=1e-4, rtol=1e-4)


def test_samples_are_in_the_original_columns_and_units(enter):
    enter("classify")
    dbn("sample", "--count", 400, "--steps", 100)
    samples = pd.read_csv("samples.csv")
    assert list(samples) == ["age", "spend", "plan", "paperless"] and samples.age.dtype.kind == "i"
    assert set(samples.plan) == {"basic", "plus", "pro"}
    assert samples.spend.mean() == pytest.approx(TABLE.spend.mean(), abs=40)
    assert samples.age.corr(samples.spend) < -0.3
    with pytest.raises(DBNError, match="hinton2006"):
        dbn("sample", "--label", "007")
    enter("images")
    dbn("sample", "--steps", 20), dbn("sample", "--steps", 20, "--out", "s.npy")
    assert Image.open("samples.png").width > 100 and 200 < np.load("s.npy").max() <= 255


def test_score_finds_what_training_did_not_hold(enter):
    enter("images")
    np.save("all.npy", IMAGES)
    dbn("score", "all.npy")
    assert set(WHICH[pd.read_csv("scores.csv").score.argsort()[:80]]) == {2}
    enter("classify")
    TABLE.assign(spend=TABLE.spend.mask(TABLE.index == 7, 5000)).to_csv("odd.csv", index=False)
    dbn("score", "odd.csv")
    assert pd.read_csv("scores.csv").score.idxmin() == 7


def test_impute_fills_the_gaps_and_nothing_else(enter):
    enter("classify")
    holes = TABLE.assign(age=TABLE.age.astype("Int64").mask(TABLE.index % 4 == 1), note="")
    holes.assign(phone="+44 20 1").to_csv("holes.csv", float_format="%.3f")
    dbn("impute", "holes.csv", "--out", "filled.csv")
    before, after = read("holes.csv"), read("filled.csv")
    assert ((before == after) | (before == "")).all().all()
    assert (after.drop(columns="note") != "").all().all() and (after.note == "").all()
    assert ((after.age.astype(int) - TABLE.age)[1::4] ** 2).mean() < 0.7 * TABLE.age.var()

    enter("images")
    whole = IMAGES[WHICH < 2]
    np.save("holes.npy", np.where(np.arange(16)[:, None] < 4, np.nan, whole))
    dbn("impute", "holes.npy", "--out", "filled.npy")
    filled = np.load("filled.npy")
    assert (filled[:, 4:] == whole[:, 4:]).all() and ((filled > 127) == (whole > 127)).mean() > 0.97


@pytest.mark.parametrize("fault", ["truncated", "altered", "not json", "relabelled", "newer"])
def test_a_damaged_or_newer_model_gets_one_message(roots, tmp_path, fault):
    Predictor.load(roots["classify"] / "results/pretrained").save(tmp_path)
    weights, description = tmp_path / "model.safetensors", tmp_path / "model.json"
    if fault == "newer":
        description.write_text(json.dumps(json.loads(description.read_text()) | {"format": 99}))
    elif fault == "relabelled":
        description.write_text(description.read_text().replace('"007"', '"008"'))
    elif fault == "not json":
        description.write_text("{")
    else:
        weights.write_bytes(weights.read_bytes()[:-4] + b"1234" * (fault == "altered"))
    with pytest.raises(DBNError, match="format 99.*Upgrade" if fault == "newer" else "is damaged"):
        Predictor.load(tmp_path)


def test_help_needs_no_torch():
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-c",
        "from dbn.cli.main import main; main()",
        "--help",
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "predict" in result.stdout and "typer" in result.stderr
    assert "torch" not in result.stderr and "mlflow" not in result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="The setting is GNU OpenMP's.")
def test_a_commands_idle_threads_do_not_spin(tmp_path, monkeypatch):
    monkeypatch.delenv("GOMP_SPINCOUNT", raising=False)
    monkeypatch.setenv("OMP_DISPLAY_ENV", "verbose")
    command = [sys.executable, "-c", "from dbn.cli.main import main; main()", "tune"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert set(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", said.stderr)) == {"3000"}


def test_samples_never_switch_on_a_unit_that_the_data_never_did(tmp_path):
    rows = np.c_[PIXELS, np.zeros((300, 200)), np.ones(300)]
    RBMTransformer(8, n_iter=1, random_state=0).fit(rows).save(tmp_path)
    dbn("sample", "--model", tmp_path, "--count", 500, "--steps", 5, "--out", tmp_path / "s.npy")
    shares = np.load(tmp_path / "s.npy").mean(0)
    assert shares[:48].min() > 0.1 and not shares[48:-1].any() and shares[-1] == 1


def test_the_help_names_every_preset():
    listed = re.sub(r"-\s+", "-", dbn("init", "--help")).replace(",", " ").replace(".", " ").split()
    assert {path.stem for path in (REPOSITORY / "src/dbn/presets").glob("*.*")} <= set(listed)


@pytest.mark.parametrize("command", [["sample"], ["predict", "new.csv"], ["impute", "new.csv"]])
@pytest.mark.parametrize("source", ["data/table.csv", "data"])
def test_out_never_overwrites_the_source(roots, tmp_path, monkeypatch, command, source):
    monkeypatch.chdir(shutil.copytree(roots["classify"], tmp_path / "copy"))
    Path("data").mkdir(), Path("params.yaml").write_text(f"data: {{source: {source}}}")
    shutil.copy("table.csv", "new.csv"), shutil.copy("table.csv", "data")
    with pytest.raises(DBNError, match=r"would overwrite data\.source"):
        dbn(*command, "--out", "results/../data/table.csv")
