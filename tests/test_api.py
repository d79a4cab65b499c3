"""`dbn.api`, and the notebook that teaches it."""

import doctest
import pickle

import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
import torch
from oracles import frequencies, patterns, states
from samples import REPOSITORY

from dbn import api
from dbn.api import RBM, Stack
from dbn.estimators import DBNTransformer

STORED = REPOSITORY / "tests/stored/format-1"


def test_an_rbm_follows_the_formulas_of_its_docstrings():
    w, b, c = (
        torch.tensor(np.random.default_rng(0).normal(size=n)).float() for n in [(2, 3), 3, 2]
    )
    rbm, v, h = RBM(w, b, c), states(3), states(2)
    joint = (v @ b)[:, None] + h @ c + v @ w.T @ h.T
    torch.testing.assert_close(
        rbm.energy(v.repeat_interleave(4, 0), h.repeat(8, 1)), -joint.ravel()
    )
    torch.testing.assert_close(rbm.free_energy(v.numpy()), -joint.logsumexp(1))
    torch.testing.assert_close(rbm.hidden_mean(v.tolist()), joint.softmax(1) @ h)
    torch.testing.assert_close(rbm.visible_mean(h), joint.softmax(0).T @ v)
    many = torch.ones(40_000, 3)
    for draws, truth in (
        (rbm.gibbs(many, 20, seed=0), joint.logsumexp(1)),
        (rbm.sample_hidden(many, seed=0), joint[-1]),
        (rbm.sample_visible(many[:, :2], seed=0), joint[:, -1]),
    ):
        torch.testing.assert_close(frequencies(draws), truth.softmax(0), atol=0.01, rtol=0)
    assert doctest.testmod(api) == (0, 2)


def test_draws_repeat_only_with_a_seed():
    rbm, v = RBM(np.zeros((50, 4))), np.ones((3, 4))
    assert torch.equal(rbm.sample_hidden(v, seed=1), rbm.sample_hidden(v, seed=1))
    assert not torch.equal(rbm.sample_hidden(v), rbm.sample_hidden(v))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: RBM([1, 2]), "Give .hidden, visible."),
        (lambda: RBM([[1, 2]], [0]), r"visible_bias should have shape \(2,\)"),
        (lambda: RBM([[1, 2]]).free_energy([1, 0]), r"Give rows, \(n, 2\)"),
        (lambda: Stack.load(STORED / "classify"), "is a fine-tuned net"),
        (lambda: Stack.of(DBNTransformer()), "takes a fitted"),
    ],
)
def test_a_misuse_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("name", ["stack", "stack-with-companion"])
def test_a_stored_stack_is_a_plain_module_that_gives_its_features(name):
    stack, (source,) = Stack.load(STORED / name), (STORED / name).glob("input.*")
    module, rows = stack.to_module(), stack.encode(source)
    expected = pd.read_csv(STORED / name / "embed.csv")
    np.testing.assert_allclose(module(rows).detach(), expected, atol=1e-4)
    in_memory = np.load(source) if source.suffix == ".npy" else pd.read_csv(source)
    assert torch.equal(stack.encode(in_memory), rows)
    assert b"dbn" not in pickle.dumps(module)


def test_training_the_module_leaves_the_stack_alone():
    data, _ = patterns()
    stack = Stack.of(DBNTransformer((5, 3), pretrain_epochs=1).fit(data))
    module, before = stack.to_module(), stack.layers["rbm1"].weight.clone()
    module(stack.encode(torch.tensor(data))).sum().backward()
    torch.optim.SGD(module.parameters(), 1.0).step()
    assert torch.equal(stack.layers["rbm1"].weight, before)
    assert not torch.equal(module[0].weight, before)


def test_the_tutorial_runs_draws_its_pictures_and_ends_with_a_good_classifier(tmp_path):
    notebook = nbformat.read(REPOSITORY / "docs/tutorial.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=300)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", ()) for output in outputs) == 5
    printed = "".join(output.get("text", "") for output in outputs)
    assert float(printed.split("Test error of your own net: ")[1].split("%")[0]) < 20
