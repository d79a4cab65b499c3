"""The mathematics of ground states, against dense matrices, autograd and scipy."""

import itertools
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
import torch
from scipy.stats import chisquare

from dbn.compute.noise import Noise
from dbn.quantum import exact, lattice
from dbn.quantum.estimates import estimate
from dbn.quantum.exact import Space
from dbn.quantum.hamiltonian import Hamiltonian
from dbn.quantum.paulis import parse_terms
from dbn.quantum.sampler import Sampler
from dbn.quantum.settings import Descent, Fit
from dbn.quantum.tomography import Measurements, TomographyTrainer
from dbn.quantum.vmc import EnergyTrainer, local_energies, reconfigure
from dbn.quantum.wave import WaveFunction
from dbn.store import checkpoints

PAULI = {
    "I": [[1, 0], [0, 1]],
    "X": [[0, 1], [1, 0]],
    "Y": [[0, -1j], [1j, 0]],
    "Z": [[1, 0], [0, -1]],
}
BITS = torch.tensor(list(itertools.product((0.0, 1.0), repeat=4)), dtype=torch.float64)
RING = ["PPII", "IPPI", "IIPP", "PIIP"]
ISING = {**{x.replace("P", "Z"): -1 for x in RING}, "XIII": -1, "IXII": -1, "IIXI": -1, "IIIX": -1}
HEISENBERG = {x.replace("P", letter): 1 for x in RING for letter in "XYZ"}
ANY = {"XYZI": 0.7, "YIIX": -0.4, "IZIZ": 1.1, "YYYI": 0.3, "IIXI": 0.9, "IIII": 2, "XXXX": -0.5}


def kron(matrices):
    return reduce(np.kron, map(np.array, matrices))


def dense(terms):
    return sum(c * kron(PAULI[letter] for letter in string) for string, c in terms.items())


def operator(terms):
    spins = len(next(iter(terms)))
    return Hamiltonian(spins, parse_terms([f"{c} {string}" for string, c in terms.items()], spins))


def rough(phase=True, symmetric=False, signs=(1, 2), scale=0.5):
    shifts = torch.tensor(lattice.translations([2, 2])[: None if symmetric else 1])
    wave = WaveFunction.random(7, phase, shifts, list(signs), Noise(3))
    return replace(wave, parameters=scale * Noise(4).normal(wave.parameters.shape).double())


def vector(wave):
    psi = wave.log_psi(BITS).exp().numpy()
    return psi / np.linalg.norm(psi)


def number(bits):
    return (bits.long() @ torch.tensor([8, 4, 2, 1])).numpy()


@pytest.mark.parametrize("terms", [ISING, HEISENBERG, ANY, {"ZZII": 1}])
@pytest.mark.parametrize("phase", [False, True])
def test_local_energies_and_the_sparse_matrix_are_the_dense_matrix(terms, phase):
    psi, matrix = vector(wave := rough(phase)), dense(terms)
    assert np.allclose(local_energies(operator(terms), wave, BITS), matrix @ psi / psi, atol=1e-10)
    assert np.allclose(Space(operator(terms), None).matrix.toarray(), matrix)


def test_the_wave_function_is_its_formula_and_keeps_its_symmetry():
    wave, spins = rough(), 1 - 2 * BITS
    amplitude, phase = (
        (spins @ x[-4:] + (2 * (spins @ x[:28].view(7, 4).T + x[28:35]).cosh()).log().sum(1)) / 2
        for x in wave.parameters
    )
    psi = (amplitude + 1j * phase).exp() * spins[:, 1] * spins[:, 2]
    assert abs(np.vdot((psi / psi.norm()).numpy(), vector(wave))) == pytest.approx(1)
    wave = rough(symmetric=True, signs=())
    for shift in ([1, 0, 3, 2], [2, 3, 0, 1]):
        assert torch.allclose(wave.log_psi(BITS[:, shift]), wave.log_psi(BITS))
    assert not torch.allclose(wave.log_psi(BITS[:, [1, 0, 2, 3]]), wave.log_psi(BITS))


@pytest.mark.parametrize("shape", [None, [2, 2], [4]])
def test_log_derivatives_are_autograds_but_for_the_norm(shape):
    shifts = torch.tensor(lattice.translations(shape) if shape else [[0, 1, 2, 3]])
    wave = WaveFunction.random(8, True, shifts, [0], Noise(0))
    wave.parameters.add_(Noise(1).normal(wave.parameters.shape), alpha=0.3)

    def parts(parameters):
        return torch.view_as_real(replace(wave, parameters=parameters).log_psi(BITS)).T

    truth = torch.autograd.functional.jacobian(parts, wave.parameters)
    for part, ours in enumerate(wave.log_derivatives(BITS)):
        theirs = truth[part, :, part]
        assert torch.allclose(ours - ours.mean(0), theirs - theirs.mean(0))
        assert not truth[part, :, 1 - part].any()


@pytest.mark.parametrize(("terms", "sector"), [(ISING, None), (HEISENBERG, 0), (HEISENBERG, 2)])
def test_the_sampler_draws_from_the_squared_amplitudes(terms, sector):
    bits = Sampler(operator(terms), sector).start(wave := rough(scale=0.3), 8000, Noise(0), 30)
    allowed = np.array([sector in (None, int((1 - 2 * row).sum())) for row in BITS])
    counts, wanted = np.bincount(number(bits), minlength=16), abs(vector(wave)[allowed]) ** 2
    assert not counts[~allowed].any()
    assert chisquare(counts[allowed], 8000 * wanted / wanted.sum()).pvalue > 1e-3
    assert chisquare(counts[allowed]).pvalue < 1e-9


@pytest.mark.parametrize("shape", [(30, 8), (8, 30)])
def test_reconfiguration_is_the_same_in_either_space(shape):
    rows, energies = Noise(0).normal(shape).double(), Noise(1).normal(shape[:1]).double()
    truth = np.linalg.solve(rows.T @ rows + 0.1 * torch.eye(shape[1]).double(), rows.T @ energies)
    assert np.allclose(reconfigure(rows, energies, 0.1), truth)


@pytest.mark.parametrize(
    ("terms", "conserves", "needs_phase"),
    [
        (ISING, False, False),
        ({"XII": 1, "IXX": 2, "XXI": -1, "ZZZ": 1}, False, False),
        (HEISENBERG, True, False),
        (HEISENBERG | {"XIXI": 0.4, "YIYI": 0.4}, True, True),
        ({"XY": 1, "YX": -1}, True, True),
        ({"XX": 1, "YY": 0.5, "ZI": 0.3}, False, False),
        (ANY, False, True),
    ],
)
def test_the_structure_found_in_the_terms_is_in_the_matrix(terms, conserves, needs_phase):
    found, matrix = operator(terms), dense(terms)
    letters = np.eye(found.spins, dtype=int)
    total = sum(kron(PAULI["IZ"[n]] for n in row) for row in letters)
    turn = kron(PAULI["IZ"[site in found.sign_rule]] for site in range(found.spins))
    off_diagonal = turn @ (matrix - np.diag(matrix.diagonal())) @ turn
    assert found.conserves_magnetisation == conserves == np.allclose(total @ matrix, matrix @ total)
    assert found.needs_phase == needs_phase != np.allclose(off_diagonal, -abs(off_diagonal))


@pytest.mark.parametrize("terms", [ANY, ISING, {"XXII": -1, "IXXI": -1, "IIXX": -1}])
def test_lanczos_finds_every_ground_state(terms, monkeypatch):
    monkeypatch.setattr(exact, "_DENSE_UP_TO", 0)
    energy, ground = Space(operator(terms), None).ground()
    energies, states = np.linalg.eigh(dense(terms))
    lowest = states[:, energies < energies[0] + 1e-9]
    assert energy == pytest.approx(energies[0])
    assert np.allclose(ground.T @ ground.conj(), lowest @ lowest.conj().T, atol=1e-6)


def probability(psi, basis, outcome):
    """By projectors on the eigenvalues, where outcome 0 is +1."""
    factors = (
        np.eye(2) + (1 - 2 * o) * np.array(PAULI["ZXY"[b]])
        for b, o in zip(basis, outcome, strict=True)
    )
    return np.vdot(psi, kron(x / 2 for x in factors) @ psi).real


@pytest.mark.parametrize("sector", [None, 0])
def test_the_likelihood_is_borns_rule_in_any_basis(sector):
    draw = Noise(0).host.integers
    rows = Measurements(*(torch.tensor(draw(n, size=(60, 4)), dtype=torch.uint8) for n in (2, 3)))
    psi = (wave := rough()).log_psi(BITS).exp().numpy()
    psi = psi * (BITS.sum(1) == 2).numpy() if sector == 0 else psi
    truth = np.array(
        list(map(probability, [psi] * 60, rows.bases.tolist(), rows.outcomes.tolist()))
    )
    if sector == 0:
        possible = rows.possible_at(0).numpy()
        assert (possible == (truth > 1e-12)).all()
        rows, truth = rows[possible], truth[possible]
    assert np.allclose(rows.log_likelihood(wave, sector).exp(), truth, rtol=1e-5)


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("phase", [False, True])
def test_the_summed_energy_is_the_dense_matrixs(symmetric, phase):
    psi, other = vector(wave := rough(phase, symmetric)), vector(rough(scale=0.1))
    truth = {
        "summed_energy": np.vdot(psi, dense(ANY) @ psi).real,
        "fidelity": abs(np.vdot(other, psi)) ** 2,
    }
    assert Space(operator(ANY), None).judge(wave, other[None]) == pytest.approx(truth)


def test_simulated_measurements_follow_borns_rule_and_are_misread_as_asked():
    space, psi = Space(operator({"XYII": 1, "IIZZ": 1}), None), vector(rough(scale=0.25))
    rows = space.measure(psi, 40_000, 0.0, Noise(0))
    assert len(rows.bases.unique(dim=0)) == 5
    for basis in rows.bases.unique(dim=0):
        counts = np.bincount(number(rows.outcomes[(rows.bases == basis).all(1)]), minlength=16)
        truth = np.array([probability(psi, basis.tolist(), row) for row in BITS.tolist()])
        assert chisquare(counts, truth * counts.sum()).pvalue > 1e-3
    noisy = space.measure(psi, 40_000, 0.1, Noise(0))
    assert (noisy.outcomes != rows.outcomes).double().mean() == pytest.approx(0.1, abs=0.005)


def test_the_error_bar_allows_for_autocorrelation():
    class Sluggish(Sampler):
        def sweep(self, wave, bits, noise):
            return super().sweep(wave, bits, noise) if noise.host.random() < 0.15 else 0.0

    hamiltonian, psi = operator(ANY), vector(wave := rough(scale=0.25))
    energy = np.vdot(psi, (moved := dense(ANY) @ psi)).real
    variance = np.vdot(moved, moved).real - energy**2
    results = [estimate(wave, hamiltonian, Sluggish(hamiltonian, None), Noise(n)) for n in range(5)]
    scores = [(x.figures["energy"] - energy) / x.figures["error_bar"] for x in results]
    assert 0.3 < np.sqrt(np.mean(np.square(scores))) < 1.8
    figures, observables, spins = results[0].figures, results[0].observables, 1 - 2 * BITS.numpy()
    assert figures["autocorrelation_time"] > 5
    assert figures["variance"] == pytest.approx(variance, rel=0.1)
    assert figures["v_score"] == pytest.approx(4 * variance / (energy - 2) ** 2, rel=0.3)
    assert np.allclose(observables.magnetisation, abs(psi) ** 2 @ spins, atol=0.06)
    assert np.allclose(observables.correlations, spins.T * abs(psi) ** 2 @ spins, atol=0.06)


def descent(terms, sector, epochs):
    hamiltonian = operator(terms)
    wave = rough(hamiltonian.needs_phase, signs=hamiltonian.sign_rule, scale=0.15)
    settings = Descent(epochs=epochs, batch_size=200, learning_rate=0.3, diagonal_shift=1e-3)
    return EnergyTrainer(wave, hamiltonian, Sampler(hamiltonian, sector), settings, 0)


def tomography(terms, sector, epochs):
    space = Space(hamiltonian := operator(terms), sector)
    rows = space.measure(space.ground()[1][0], 2000, 0.0, Noise(0))
    wave = rough(hamiltonian.needs_phase, signs=hamiltonian.sign_rule, scale=0.15)
    settings = Fit(epochs=epochs, batch_size=250, learning_rate=0.05)
    return TomographyTrainer(wave, rows, Sampler(hamiltonian, sector), settings, 0)


TWISTED = ISING | {"YIII": 0.8, "IIYI": -0.5, "IXYI": 0.3}


@pytest.mark.parametrize(("terms", "sector"), [(HEISENBERG, 0), (TWISTED, None)])
@pytest.mark.parametrize(("make", "epochs"), [(descent, 120), (tomography, 15)])
def test_training_finds_the_ground_state(terms, sector, make, epochs):
    trainer, ground = make(terms, sector, epochs), np.linalg.eigh(dense(terms))[1][:, 0]

    def fidelity():
        psi = vector(trainer.wave) * (sector is None or (BITS.sum(1) == 2).numpy())
        return abs(np.vdot(ground, psi) / np.linalg.norm(psi)) ** 2

    assert fidelity() < 0.92
    trainer.finish()
    assert fidelity() > 0.98


@pytest.mark.parametrize("make", [descent, tomography])
def test_a_stopped_trainer_resumes_exactly(make, tmp_path):
    whole, stopped, resumed = (make(TWISTED, None, 3) for _ in range(3))
    whole.finish()
    next(checkpoints.run_saving(stopped, tmp_path / "checkpoint"))
    checkpoints.resume(resumed, tmp_path / "checkpoint")
    assert len(resumed.history) == 1
    resumed.finish()
    assert resumed.history == whole.history
    assert torch.equal(resumed.wave.parameters, whole.wave.parameters)


def test_a_ground_energy_of_zero_is_exact_and_a_cut_off_level_is_known():
    assert Space(operator({"III": 3, "XII": -1, "IXI": -1, "IIX": -1}), None).ground()[0] == 0
    for last, is_cut_off in (("I" * 4, True), ("X" * 4, False)):
        names = [x + "I" * 4 for x in ("I" * n + "X" + "I" * (6 - n) for n in range(7))]
        names += ["I" * (7 + n) + x + "I" * (3 - n) for n, x in enumerate(last)]
        space = Space(operator(dict.fromkeys(names, -1)), None)
        assert space.may_lack_some(space.ground()[1]) == is_cut_off
