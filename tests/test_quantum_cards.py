"""Cards, files of measurements and params: what they mean, and how they are refused."""

import re

import numpy as np
import pytest
from samples import REPOSITORY
from test_quantum import dense

from dbn.errors import DBNError
from dbn.project.fingerprint import modules_used
from dbn.project.params import read_params
from dbn.project.plan import make_plans
from dbn.project.scaffold import params_text
from dbn.quantum.card import Card, read_source
from dbn.quantum.exact import Space
from dbn.quantum.settings import Descent, Fit, Form
from dbn.quantum.system import load_wave, save_wave
from dbn.quantum.tomography import TomographyTrainer

ISING = "hamiltonian: ising, lattice: chain, field: 1.0"
THREE = f"{ISING}, size: 3, measurements: rows.txt"


@pytest.fixture
def read(tmp_path):
    def write_and_read(keys, **files):
        (tmp_path / "card.yaml").write_text(f"{{{keys}}}")
        for name, content in files.items():
            (tmp_path / f"{name}.txt").write_bytes(content.encode())
        return read_source(tmp_path)

    return write_and_read


@pytest.mark.parametrize(
    ("keys", "energy"),
    [
        (f"{ISING}, size: 12, periodic: true", -2 / np.sin(np.pi / 24)),  # free fermions
        (f"{ISING}, size: 10", 1 - 1 / np.sin(np.pi / 42)),
        ("hamiltonian: heisenberg, lattice: square, size: 4, periodic: true", -44.9139328),
        ("hamiltonian: J1-J2, lattice: chain, size: 8, periodic: true, j2: 0.5", -12),  # dimers
        ("hamiltonian: pauli, size: 2, terms: [XX, YY, 3 Z0, 3 Z1]", -6),  # not at Σσᶻ = 0
    ],
)
def test_a_card_has_the_known_energy(read, keys, energy):
    system, *_ = read(keys)
    assert Space(system.hamiltonian, system.magnetisation).ground()[0] == pytest.approx(energy)


def bonds(strength, *strings):
    return {x.replace("P", letter): strength for x in strings for letter in "XYZ"}


@pytest.mark.parametrize(
    ("keys", "terms"),
    [
        (
            "hamiltonian: ising, lattice: edges, size: 3, edges: [[0, 2], [2, 1, -0.5]], field: 2",
            {"ZIZ": -1, "IZZ": 0.5, "XII": -2, "IXI": -2, "IIX": -2},
        ),
        (
            "hamiltonian: j1j2, lattice: square, size: [2, 2], periodic: true, j2: 0.3",
            bonds(1, "PPII", "IIPP", "PIPI", "IPIP") | bonds(0.3, "PIIP", "IPPI"),
        ),
        (
            "hamiltonian: j1j2, lattice: edges, size: 3, edges: [[0, 1]], next_edges: [[0, 2]], "
            "j2: 0.3, coupling: -2",
            bonds(-2, "PPI") | bonds(0.3, "PIP"),
        ),
        (
            "hamiltonian: pauli, size: 3, terms: [-XYI, 0.5 * Z2 X0, 1e-1 iiz, 1+2j ZZZ, -2j ZZZ]",
            {"XYI": -1, "XIZ": 0.5, "IIZ": 0.1, "ZZZ": 1},
        ),
    ],
)
def test_a_card_is_the_matrix_that_it_says(read, keys, terms):
    assert np.allclose(Space(read(keys)[0].hamiltonian, None).matrix.toarray(), dense(terms))


def test_a_projector_and_its_state(read):
    system, *_ = read("hamiltonian: projector, size: 2, state: psi.txt", psi="1 0\n0 2\n0 0\n2 0")
    psi = np.array([1, 2j, 0, 2]) / 3
    assert np.allclose(Space(system.hamiltonian, None).matrix.toarray(), -np.outer(psi, psi.conj()))


def test_symmetry_is_taken_only_where_it_holds(read):
    ring, chain = (read(f"{ISING}, size: 6, periodic: {x}")[0] for x in ("true", "false"))
    assert ring.random_wave(Form(hidden=7), 0).hidden == 12
    assert ring.random_wave(Form(hidden=7, symmetric=False), 0).hidden == 7
    assert chain.random_wave(Form(hidden=7), 0).hidden == 7
    with pytest.raises(DBNError, match="a shift around the lattice changes"):
        chain.random_wave(Form(hidden=7, symmetric=True), 0)


def test_the_widest_layer_is_stored_though_whole_filters_make_it_wider(read, tmp_path):
    ring = read(f"{ISING}, size: 6, periodic: true")[0]
    save_wave(tmp_path, ring, ring.random_wave(Form(hidden=10_000), 0))
    assert load_wave(tmp_path)[1].hidden == 10_002


@pytest.mark.parametrize(
    "rows",
    [
        "0 1 1 \n1 0 0 \n",
        "\ufeff0,1,1\r\n\r\n1,0,0",
        "+1\t-1\t-1\r−1\t1\t1\r",
        '# by the lab\na;b;c\n"0";"1";"1"\n;;\n1;0;0 # the last\n',
        "011\n100\n",
        "0.0e+00 1.0e+00 1.0e+00\n1.0e+00 0.0e+00 0.0e+00\n",
    ],
)
def test_measurements_as_people_save_them(read, rows):
    _, found, _ = read(f"{THREE}, bases: bases.txt", rows=rows, bases="Z x Y\nZZX\n")
    assert found.outcomes.tolist() == [[0, 1, 1], [1, 0, 0]]
    assert found.bases.tolist() == [[0, 1, 2], [0, 0, 1]]


PAULI, EDGES = "hamiltonian: pauli, size: 2", "hamiltonian: heisenberg, lattice: edges, size: 3"


@pytest.mark.parametrize(
    ("keys", "rows", "message"),
    [
        (THREE, "0 1 1\n\n1 0", "rows.txt, line 3 has 2 values. Give one for each of the card's 3"),
        (THREE, "0 1 1\n1 2 0", "line 2, column 2: '2' is not 0, 1 or -1"),
        (THREE, "0 1 1\nnan nan nan", "line 2, column 1: 'nan'"),
        (THREE, "0 1 1\n1 -1 1", "line 1 has a 0 and line 2 a -1"),
        (THREE, "0 1 1\n#N/A,1,1", "line 2, column 1: '#N/A'"),
        (THREE, "1 1 1", "only 1s"),
        (THREE, "", "has no rows"),
        (f"{THREE}, bases: bases.txt", "011\n011", "bases.txt has 1 rows, but"),
        (f"{THREE}, readout_error: 0.1", "", "readout_error is for simulated"),
        (f"{ISING}, size: 3, measurements: gone.txt", "", "measurements: there is no file"),
        (f"{ISING}, size: 21, measurements: 10", "", "cannot be simulated for over 20 spins"),
        (f"{ISING}, size: 1000000000", "", "Give 2 to 256"),
        (f"{ISING}, size: 4, periodc: true", "", "Did you mean periodic?"),
        (f"{ISING}, size: 4, j2: 1", "", "j2 has no use with hamiltonian: ising"),
        ("hamiltonian: ising, lattice: chain, size: 4", "", "field is missing"),
        (
            f"{PAULI}, terms: [ZZ, 0.5j XY]",
            "",
            "entry 2 ('0.5j XY'): the operator is not Hermitian",
        ),
        (f"{PAULI}, terms: [ZZZ]", "", "it has 3 letters, but size is 2"),
        (f"{PAULI}, terms: [X0 Y0]", "", "each spin at most once"),
        (f"{PAULI}, terms: [ZZ, -ZZ, II]", "", "0 Pauli strings that act"),
        (f"{PAULI}, terms: [XX], magnetisation: 0", "", "not conserved"),
        (f"{EDGES}, edges: [[1, 3]]", "", "entry 1: [1, 3] is no edge"),
        (f"{EDGES}, edges: [[0, 1], [1, 0]]", "", "entry 2: [1, 0] came before"),
        (f"{EDGES}, edges: [[0, 1]], magnetisation: 0", "", "cannot be 0"),
    ],
)
def test_a_fault_is_named(read, keys, rows, message):
    with pytest.raises(DBNError, match=rf"card\.yaml: .*{re.escape(message)}"):
        read(keys, rows=rows, bases="ZZZ")


def test_a_file_that_dvc_would_not_watch_is_refused(read, tmp_path):
    read(THREE, rows="011")
    with pytest.raises(DBNError, match="give that folder as data"):
        read_source(tmp_path / "card.yaml")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"finetune": {"dropout": 0.1}, "rbm": {"k": 1}}, "no use for finetune.dropout, rbm.k."),
        ({"data": {"labels": 10}, "repeats": 2}, "no use for data.labels, repeats."),
        ({"arms": {"relu": {"start": "random_relu"}}}, "arms.relu: a ground state starts"),
        ({"arms": {"random": {"learning_rate": [0.1, 0.2]}}}, "arms.random.learning_rate is [0.1"),
        ({"finetune": {"batch_size": 1}}, "finetune.batch_size is 1"),
        ({"finetune": {"diagonal_shfit": 1}}, "Did you mean diagonal_shift?"),
        ({"data": {"task": "classify"}}, "symmetric is not a setting"),
    ],
)
def test_params_without_a_use_are_refused(tmp_path, changes, message):
    (path := tmp_path / "params.yaml").write_text(params_text("ising", changes))
    with pytest.raises(DBNError, match=re.escape(message)):
        make_plans(read_params(path))


def test_task_auto_knows_a_hamiltonian(tmp_path):
    data = {
        "data": {"source": str(REPOSITORY / "src/dbn/presets/cards/ising.yaml"), "task": "auto"}
    }
    (path := tmp_path / "params.yaml").write_text(params_text("ising", data))
    assert {plan.workflow for plan in make_plans(read_params(path))} == {"ground_state"}
    path.write_text(params_text(None, data))
    with pytest.raises(DBNError, match="a ground state takes one RBM"):
        make_plans(read_params(path))


def test_each_stage_depends_on_its_own_code_alone():
    def used(stage, workflow=""):
        return {x.name for x in modules_used(stage, workflow) if "quantum" in x.parts[-3:]}

    for stage in ("prepare", "pretrain", "finetune", "reference", "probe", "generate", "compare"):
        assert not used(stage)
    assert {"vmc.py", "sampler.py", "wave.py"} <= used("finetune", "ground_state")
    assert not {"card.py", "charts.py", "comparison.py"} & used("finetune", "ground_state")


def test_every_key_is_documented():
    manual = (REPOSITORY / "docs/quantum.md").read_text()
    for section in (Card, Form, Fit, Descent):
        assert not [key for key in section.model_fields if f"{key}`" not in manual]


def test_tomography_finds_the_phases_of_qucumbers_two_qubits(read, public_data):
    names = {"psi": "qubits_psi", "rows": "qubits_train", "bases": "qubits_train_bases"}
    texts = {key: (public_data / f"quantum/{name}.txt").read_text() for key, name in names.items()}
    keys = "hamiltonian: projector, size: 2, state: psi.txt, measurements: rows.txt"
    system, measurements, _ = read(f"{keys}, bases: bases.txt", **texts)
    wave, settings = system.random_wave(Form(hidden=8), 0), Fit(epochs=20, learning_rate=0.05)
    TomographyTrainer(wave, measurements, system.sampler, settings, 0).finish()
    truth = np.loadtxt(public_data / "quantum/qubits_psi.txt") @ [1, 1j]
    assert Space(system.hamiltonian, None).judge(wave, truth[None])["fidelity"] > 0.99
