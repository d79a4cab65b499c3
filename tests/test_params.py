import re

import pytest
from samples import REPOSITORY

from dbn import settings
from dbn.cli.project import check
from dbn.errors import DBNError
from dbn.project import params as schema
from dbn.project.fingerprint import modules_used
from dbn.project.params import read_params
from dbn.project.plan import checked_params, make_plans

DEFAULT = (REPOSITORY / "params.yaml").read_text()


def edited(folder, old="", new=""):
    assert old in DEFAULT
    (folder / "params.yaml").write_text(DEFAULT.replace(old, new, 1))
    return read_params(folder / "params.yaml")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("epochs: 50", "epoch: 50", "rbm.epoch is not a setting. Did you mean epochs?"),
        ("hidden: 1000", "hiden: 1000", "layers.rbm3.hiden is not a setting. Did you mean hidden?"),
        ("random: {start: random, ", "rando: {", "arms.rando has no `start`. Did you mean random?"),
        (
            "start: random,",
            "start: randon,",
            "arms.random.start: 'randon' is unknown. Did you mean",
        ),
        ("start: random,", "start: 'mine:odd',", "start: there is no mine.py in this project"),
        (
            "start: random,",
            "strat: random,",
            "arms.random.strat is not a setting. Did you mean start?",
        ),
        ("start: pretrained,", "start: random,", "none has `start: pretrained`"),
        ("random: {", "generate: {", "arms: rename 'generate'"),
        ("k: 1", "units: bernouli", "rbm.units: 'bernouli' is unknown. Did you mean bernoulli?"),
        ("task: auto", "task: cluster", "data.task: 'cluster' is unknown"),
        ("ais_steps: 500", "ais_step: 5", "generate.ais_step is not a setting"),
        ("ais_steps: 500", "ais_steps: 0", "generate.ais_steps is 0, but should be greater"),
        ("ais_steps: 500", "up_down: {k: 0}", "generate.up_down.k is 0, but should be greater"),
        ("\n  ais_steps: 500", "\n  off", "generate should hold keys with values, or be false"),
        ("epochs: 50", "epochs: 0", "rbm.epochs is 0, but should be greater than or equal to 1."),
        ("epochs: 50", "epochs: true", "rbm.epochs is True"),
        ("k: 1", "centre: no", "rbm.centre is 'no', but should be a valid boolean."),
        ("rate: auto", "rate: fast", "should be a valid number or 'auto'."),
        ("rate: auto", "rate: .nan", "rbm.learning_rate is nan"),
        ("hidden: 1000", "hidden: 1000000000", "less than or equal to 100000"),
        ("input: rbm2", "input: rbm9", "layers.rbm3.input: there is no layer 'rbm9'"),
        ("input: data", "input: rbm3", "feed each other in a circle"),
        (", input: rbm1", "", "layers.rbm2.input is missing"),
        ("{hidden: 500, input: rbm1}", "1000", "like `rbm1: {hidden: 500, input: data}`"),
        ("top: rbm3", "top: rbm4", "top: there is no layer 'rbm4'"),
        ("rbm3: {", "a b: {", "rename 'a b'"),
        ("random: {", "random: {seeds: 2, ", "shares `seeds`. Set it under finetune only"),
        ("random: {", "random: {self_training: true, ", "shares `self_training`"),
        ("rate: 0.016", "rate: [0.1, 0]", "learning_rate is 0, but should be greater than 0."),
        ("target: null", "target: 2024-13-45", "line 7: 2024-13-45 reads as a date. Put it in"),
        ("target: null", "target: 2024-01-05", "line 7: 2024-01-05 reads as a date. Put it in"),
        ("labels: all", "labels: []", "data.labels: List should have at least 1 item"),
        ("target: null", "liked: 4", "liked has no use with task: auto"),
        ("top: rbm3", "top: rbm3\ntop: rbm2", "duplicate key"),
        ("  epochs: 50", "\tepochs: 50", "line 12"),
    ],
)
def test_a_mistake_gets_one_message(tmp_path, old, new, message):
    with pytest.raises(DBNError, match=re.escape(message)) as caught:
        edited(tmp_path, old, new)
    assert "params.yaml" in str(caught.value) and "\n" not in str(caught.value)


def test_overrides_apply_to_their_own_layer_and_numbers_read_as_dvc_reads_them(tmp_path):
    params = edited(tmp_path, "input: rbm1", "input: rbm1, learning_rate: 1e-3")
    assert [params.rbm_for(name).learning_rate for name in params.layers] == ["auto", 0.001, "auto"]


def test_a_layer_above_the_top_gets_a_warning(tmp_path, monkeypatch, capsys):
    edited(tmp_path, "top: rbm3", "top: rbm2"), monkeypatch.chdir(tmp_path), checked_params()
    assert "rbm3 is trained, but the network leaves it out" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arms", "expected"),
    [
        ("{}", "pretrained random random_relu"),
        ("{random: , pretrained: {epochs: 2}}", "pretrained random random_relu"),
        ("{wide: {start: random}}", "pretrained random random_relu wide"),
        ("{a: {start: random}, b: {start: pretrained}}", "b a"),
        ("{frozen: {start: pretrained}, pretrained: {}, random: {}}", "pretrained frozen random"),
    ],
)
def test_the_three_arms_are_implied_until_one_names_the_pretrained_start(tmp_path, arms, expected):
    section = re.search(r"(?s)\narms:.*?\n\n", DEFAULT)[0]
    assert list(edited(tmp_path, section, f"\narms: {arms}\n").starts) == expected.split()


@pytest.mark.parametrize(
    ("old", "new", "changed", "spared"),
    [
        ("epochs: 50", "epochs: 9", "pretrain@rbm1", ["finetune@random", "prepare", "reference"]),
        ("seed: 0", "seed: 1", "finetune@random", ["prepare"]),
        (
            "labels: all",
            "labels: 50",
            "finetune@pretrained",
            ["prepare", "pretrain@rbm1", "generate"],
        ),
        ("random: {", "random: {epochs: 3, ", "finetune@random", ["finetune@random_relu"]),
    ],
)
def test_a_setting_reaches_only_the_stages_it_can_change(tmp_path, old, new, changed, spared):
    before, after = (
        {plan.stage: plan for plan in make_plans(edited(tmp_path, *edit))}
        for edit in ((), (old, new))
    )
    assert before[changed] != after[changed]
    assert all(before[stage] == after[stage] for stage in spared)


def test_report_code_is_no_part_of_any_training_stage():
    def used(stage):
        paths = modules_used(stage)
        return {f"{path.parent.name}/{path.name}" for path in paths}

    assert {"rbm/rule.py", "compute/noise.py", "rbm/health.py"} <= used("pretrain")
    assert {"units/softmax.py", "tasks/regress.py", "dbn/settings.py"} <= used("finetune")
    assert "references/supervised.py" in used("reference") - used("finetune")
    assert "finetune/trainer.py" not in used("pretrain")
    for stage in ("prepare", "pretrain", "finetune", "reference", "probe", "generate"):
        assert not [name for name in used(stage) if name.startswith(("report/", "cli/"))]


def test_every_key_is_documented():
    manual = (REPOSITORY / "docs/params.md").read_text()
    sections = (schema.Params, schema.DataParams, schema.LayerParams, schema.ArmParams)
    for section in (*sections, settings.GenerateSettings, settings.UpDownSettings):
        assert not [key for key in section.model_fields if f"`{key}`" not in manual]


def test_check_names_a_missing_source_and_a_key_that_every_arm_overrides(
    tmp_path, monkeypatch, capsys
):
    edited(tmp_path, "seeds: 5", "learning_rate: 0.002"), monkeypatch.chdir(tmp_path)
    with pytest.raises(DBNError, match=r"data\.source: data/mnist-5k\.yaml does not exist"):
        check()
    assert "finetune.learning_rate has no effect" in capsys.readouterr().err
