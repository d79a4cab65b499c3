"""Convolutional layers: held to enumeration, autograd and scipy, and then run as a user would."""

import hashlib
import io
import itertools
import tarfile

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
import yaml
from oracles import binary, frequencies, states, step_on
from PIL import Image
from projects import Project
from samples import REPOSITORY, cifar_batch, prepared
from scipy.ndimage import gaussian_filter
from scipy.signal import correlate

from dbn.compute.devices import CPU
from dbn.compute.noise import Noise
from dbn.compute.rows import Rows
from dbn.data.encoding.contrast import Contrast
from dbn.data.readers import images
from dbn.data.readers.base import Source
from dbn.errors import DBNError
from dbn.finetune.augment import augmented
from dbn.finetune.network import Layer, Network
from dbn.models.belief import Belief
from dbn.project.params import read_params
from dbn.rbm.likelihood import ais, exact_log_partition
from dbn.rbm.rule import SharedRule
from dbn.rbm.trainer import RBMTrainer
from dbn.settings import FinetuneSettings, LayerShape, RBMSettings, Window
from dbn.stack.blueprint import blueprint
from dbn.stack.model import Stack


def filters(count, units="auto", **window):
    return LayerShape(hidden=count, units=units, window=Window(**window))


def random_stack(image, *shapes):
    layers, noise = [], Noise(0)
    for sides in blueprint(binary(int(np.prod(image))), dict(enumerate(shapes)), image):
        layers.append(rbm := sides.zeros())
        rbm.weight.add_(noise.normal(rbm.weight.shape), alpha=0.7)
        for bias, hidden in ((rbm.visible_bias, False), (rbm.hidden_bias, True)):
            bias.add_(rbm.coupling.tied(noise.normal(bias.shape), hidden))
    return Stack(tuple(layers))


def test_a_hidden_field_is_each_filter_correlated_with_the_image():
    (rbm,) = random_stack((5, 7, 3), filters(2, kernel=3)).layers
    image = Noise(1).normal((5, 7, 3))
    fields = (rbm.hidden_field(image.view(1, -1)) - rbm.hidden_bias).view(4, 6, 2)
    for number, weights in enumerate(rbm.weight):
        maps = (correlate(image[..., c], weights[c], "same") for c in range(3))
        np.testing.assert_allclose(fields[..., number], sum(maps)[:4, :6], atol=1e-5)


def test_probabilistic_max_pooling_matches_enumeration():
    (rbm,) = random_stack((2, 4), filters(2, kernel=3)).layers
    v, h = states(8), states(16)
    windows = h.view(-1, 2, 2, 2, 2).sum((1, 3)).flatten(1)
    h, windows = (x[(windows <= 1).all(1)] for x in (h, windows))
    joint = (v @ rbm.visible_bias)[:, None] + rbm.hidden_field(v) @ h.T
    torch.testing.assert_close(-rbm.free_energy(v), joint.logsumexp(1))
    torch.testing.assert_close(rbm.hidden_mean(v), joint.softmax(1) @ h)
    torch.testing.assert_close(rbm.output(v), joint.softmax(1) @ windows)

    log_z = float(joint.logsumexp((0, 1)))
    assert exact_log_partition(rbm) == pytest.approx(log_z, abs=1e-4)
    estimate = ais(rbm, 100, 1000, Noise(0)).logsumexp(0) - np.log(1000)
    assert estimate == pytest.approx(log_z, abs=0.05)
    drawn = frequencies(rbm.gibbs(torch.zeros(30_000, 8), Noise(0), 20))
    torch.testing.assert_close(drawn, joint.logsumexp(1).softmax(0), atol=0.01, rtol=0)


def test_pooled_units_survive_huge_fields():
    (rbm,) = random_stack((2, 4), filters(2, kernel=3)).layers
    field = 1e4 * Noise(0).normal((5, 16))
    for method in (rbm.hidden.mean, rbm.hidden.output, rbm.hidden.log_normaliser):
        assert method(field).isfinite().all()


@pytest.mark.parametrize("centre", [False, True])
@pytest.mark.parametrize("units", ["bernoulli", "rectified"])
def test_the_rule_for_filters_matches_autograd(units, centre):
    (rbm,) = random_stack((5, 6, 2), filters(3, units, kernel=3)).layers
    data, model, start = Noise(1).uniform((4, 60)), Noise(2).uniform((7, 60)), rbm.copy()
    plain = RBMSettings(momentum=0.0, weight_decay=0.0, centre=centre, sparsity_target=None)
    step_on(
        rule := SharedRule(rbm, plain, rbm.coupling.tied(data.mean(0), False), CPU), data, model
    )

    mean, activity = centre * rule.data_mean[:2], centre * rule.activity[:3]

    def ordinary(w, b, c, sign=-1):
        """From parameters that measure both layers from their means."""
        return w, b + sign * activity @ w.sum((2, 3)), c + sign * w.sum((2, 3)) @ mean

    leaves = ordinary(start.weight, start.visible_bias[:2], start.hidden_bias[:3], sign=1)
    w, b, c = ordinary(*(leaves := [x.clone().requires_grad_() for x in leaves]))
    twin = type(rbm)(rbm.coupling, rbm.visible, rbm.hidden, w, b.repeat(30), c.repeat(24), b)
    gain = (twin.free_energy(model).mean() - twin.free_energy(data).mean()) / 24
    slopes = torch.autograd.grad(gain, leaves)
    w, b, c = ordinary(*(x + 0.1 * slope for x, slope in zip(leaves, slopes, strict=True)))
    torch.testing.assert_close(rbm.weight, w)
    torch.testing.assert_close(rbm.visible_bias, b.repeat(30))
    torch.testing.assert_close(rbm.hidden_bias, c.repeat(24))


def bars(count, side=12):
    """A line across or down, anywhere."""
    random, pixels = np.random.default_rng(0), np.zeros((count, side, side), np.float32)
    for number, image in enumerate(pixels):
        (image if number % 2 else image.T)[random.integers(side)] = 1
    return pixels


def test_filters_learn_sparsely_and_resume_exactly():
    (sides,) = blueprint(binary(144), {"": filters(4, kernel=3)}, (12, 12))
    rows, settings = Rows.of(bars(100).reshape(100, -1)), RBMSettings(epochs=20, batch_size=1)
    straight, stopped, resumed = (
        RBMTrainer.afresh(sides, rows, settings, 0, CPU) for _ in range(3)
    )
    straight.finish()
    first, *_, last = straight.history
    assert last["reconstruction_error"] < first["reconstruction_error"] / 2
    assert last["mean_activity"] == pytest.approx(0.02, abs=0.015)
    list(itertools.islice(stopped.run(), 7))
    resumed.restore(stopped.state(), stopped.history)
    resumed.finish()
    assert torch.equal(resumed.rbm.weight, straight.rbm.weight)


@pytest.mark.parametrize("units", ["bernoulli", "rectified"])
def test_the_net_starts_as_the_stacks_pass_up(units):
    shapes = filters(3, units, kernel=3), filters(2, units, kernel=2, pool=1), LayerShape(hidden=4)
    stack, rows = random_stack((9, 8, 3), *shapes), Noise(1).uniform((5, 216))
    torch.testing.assert_close(Network(map(Layer.of, stack.layers), [])(rows), stack.up(rows))
    assert stack.architecture() == "216-3c3p2-2c2-4"
    assert stack.reconstruct(rows).shape == rows.shape


def test_a_filters_picture_covers_the_pixels_that_its_unit_sees():
    stack = random_stack((16, 16), filters(3, kernel=3), filters(2, kernel=3, pool=1))
    image = torch.zeros(1, 256, requires_grad=True)
    (seen,) = torch.autograd.grad(stack.up(image).view(8, 8, 2)[4, 4, 0], image)
    assert torch.equal(stack.features_in_input_space()[0] != 0, seen[0] != 0)


def test_local_contrast_is_scipys_and_ignores_the_lighting():
    pixels = Noise(0).normal((2, 30, 30, 3)).numpy()
    contrast = Contrast(window=9, floor=1e-6)

    def blurred(values):
        return gaussian_filter(values.mean(3), 9 / 4, radius=4, axes=(1, 2))[..., None]

    centred = pixels - blurred(pixels)
    expected, inner = centred / np.sqrt(blurred(centred**2)), np.s_[:, 8:-8, 8:-8]
    np.testing.assert_allclose(contrast.apply(pixels)[inner], expected[inner], atol=1e-4)
    np.testing.assert_allclose(contrast.apply(3 * pixels + 5), contrast.apply(pixels), atol=1e-4)
    assert not Contrast.fit(flat := np.zeros_like(pixels), 9).apply(flat).any()


def test_each_image_gets_its_own_shift_and_flip():
    image = torch.zeros(9, 11, 3)
    image[4, 2, 1] = 1
    settings = FinetuneSettings(shift=1, flip=True)
    views = augmented(image.view(1, -1).repeat(400, 1), image.shape, settings, Noise(0))
    places = {tuple(at[1:]) for at in views.view(-1, 9, 11, 3).nonzero().tolist()}
    assert places == set(itertools.product((3, 4, 5), (1, 2, 3, 7, 8, 9), [1]))
    assert (views.sum(1) == 1).all()


def photographs(folder, count=60):
    random = np.random.default_rng(0)
    for number, pixels in enumerate(bars(count)):
        tinted = np.uint8(pixels[..., None] * random.integers(120, 256, 3))
        (path := folder / ("down", "across")[number % 2] / f"{number}.png").parent.mkdir(
            parents=True, exist_ok=True
        )
        Image.fromarray(tinted).resize(random.integers(20, 60, 2).tolist()).save(path)
    return folder


def test_many_images_lie_on_disk_and_read_the_same(tmp_path, monkeypatch):
    source = Source(source=str(folder := photographs(tmp_path)), colour=True)
    in_memory = images.Images().read(folder, source).features
    monkeypatch.setattr(images, "_BYTES_IN_MEMORY", 1000)
    on_disk = images.Images().read(folder, source).features
    assert isinstance(on_disk.base, np.memmap) and np.array_equal(on_disk, in_memory)


def test_a_folder_of_photographs_goes_all_the_way(tmp_path):
    data = {"source": "photos", "colour": True, "image_size": 13, "local_contrast": 7, "folds": 1}
    layers = {
        "conv1": {"filters": 6, "kernel": 3, "input": "data", "units": "bernoulli"},
        "conv2": {"filters": 8, "kernel": 3, "input": "conv1", "units": "rectified"},
        "dense": {"hidden": 16, "input": "conv2"},
    }
    finetune = {"epochs": 15, "seeds": 1, "learning_rate": 0.01, "shift": 1, "flip": True}
    project = Project.create(tmp_path, data=data, layers=layers, top="dense", finetune=finetune)
    photographs(tmp_path / "photos", 100)
    assert {"pretrain@conv1", "pretrain@conv2", "pretrain@dense"} <= project.repro()
    page = (tmp_path / "reports/index.html").read_text()
    assert "507-6c3p2-8c3p2-16" in page and "6 filters of 3 x 3, with bernoulli units" in page
    assert "a layer above pooling has no bound" in page

    project.run("dbn predict photos --out p.csv && dbn export")
    answers = pd.read_csv(tmp_path / "p.csv")
    assert (answers.prediction == answers.file.str.split("/").str[0]).mean() > 0.9
    encoder = (belief := Belief.load(tmp_path / "results/generate")).encoder
    pixels = images.Images().read_new(tmp_path / "photos", encoder).features
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    _, chances = session.run(None, {"input": pixels.astype(np.float32)})
    np.testing.assert_allclose(chances[:, 0], answers.probability_across, atol=1e-4)
    assert belief.embed(pixels, 1).shape == (100, 6 * 6 * 6)
    assert belief.sample(3, 5, 0).shape == (3, 507) and len(belief.score(pixels)["score"]) == 100


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"a": {"filters": 4, "hidden": 4}}, "layers.a.hidden: a dense layer has"),
        ({"a": {"hidden": 4, "pool": 2}}, "layers.a.pool: a dense layer has"),
        ({"a": {}}, "layers.a.hidden is missing"),
        ({"a": {"hidden": 4}, "b": {"filters": 4, "input": "a"}}, "a is dense"),
        ({"a": {"filters": 4, "kernel": 0}}, "layers.a.kernel is 0"),
    ],
)
def test_a_layer_that_makes_no_sense_is_refused(changes, message, tmp_path):
    layers = {name: {"input": "data"} | keys for name, keys in changes.items()}
    params = {"data": {"source": "x"}, "layers": layers, "top": "a"}
    (path := tmp_path / "params.yaml").write_text(yaml.safe_dump(params))
    with pytest.raises(DBNError, match=message):
        read_params(path)


@pytest.mark.parametrize(
    ("image", "shape", "message"),
    [
        (None, filters(2), "not images"),
        ((4, 4), filters(2, padding=False), "4 x 4, too small"),
        ((128, 128), filters(200), "over the limit"),
        ((8, 8), filters(2, "gaussian"), "gaussian units cannot pool"),
    ],
)
def test_filters_that_do_not_fit_the_data_are_refused(image, shape, message):
    with pytest.raises(DBNError, match=f"layers.conv.*{message}"):
        blueprint(binary(16), {"conv": shape}, image)


def test_the_cifar_card_reads_the_binary_edition(tmp_path, monkeypatch):
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    batches = {"data_batch_1": cifar_batch(40), "test_batch": cifar_batch(12, seed=1)}
    with tarfile.open(path := tmp_path / "cifar-10-binary.tar.gz", "w:gz") as archive:
        for name, content in batches.items():
            entry = tarfile.TarInfo(f"cifar-10-batches-bin/{name}.bin")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    card = yaml.safe_load((REPOSITORY / "data/cifar-10.yaml").read_text())
    card |= {"mirror": tmp_path.as_uri()}
    card["checksums"] = {path.name: hashlib.md5(path.read_bytes()).hexdigest()}
    (tmp_path / "card.yaml").write_text(yaml.safe_dump(card))
    dataset = prepared(tmp_path / "card.yaml", units="bernoulli")
    assert dataset.info.counts == (36, 4, 12)
    assert dataset.info.target.classes == ["airplane", "truck"]
    first = dataset.info.encoder.decode(dataset.rows[dataset.info.test])[0]
    assert first[0, 1].round().tolist() == list(batches["test_batch"][2:3073:1024])
    (cut := tmp_path / "data_batch_2.bin").write_bytes(cifar_batch(3)[:-1])
    with pytest.raises(DBNError, match="no whole batch"):
        prepared(cut)
