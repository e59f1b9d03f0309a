"""Pauli terms and counts, against Qiskit."""

import numpy as np
import pytest
from brute import energies, patterns
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorSampler
from qiskit.quantum_info import SparsePauliOp

from qdsl import Binary, Const, Integer, Placeholder, QdslError, Spin

a, b, c = map(Binary, "abc")
n = Integer("n", 0, 5)
SMALL = (-2 * a + 3 * b + c - 2 * a * b).compile()


def test_small_model():
    expected = [("", [], 0.5), ("Z", [0], 1.5), ("Z", [1], -1), ("Z", [2], -0.5), ("ZZ", [0, 1], -0.5)]
    assert SMALL.to_pauli() == expected
    best = SMALL.decode_counts({"001": 70, "100": 10}, first_bit="right").best
    assert (best.objective, best.num_occurrences) == (-2, 70)
    best = SMALL.decode_counts({"001": 70, "100": 10}, first_bit="left").best
    assert (best.objective, best.num_occurrences) == (-2, 10)


@pytest.mark.parametrize("scale", [1, 1e-7, 1e6])
def test_the_operator_s_diagonal_is_the_energy(scale):
    H = Placeholder("k") * (n * Spin("s") - 3 * a * b * c) + Const(n + 2 * a <= 4)
    bound = H.compile().bind(k=scale)
    assert H.compile().to_pauli(feed_dict={"k": scale}) == bound.to_pauli()
    for model in (bound, bound.tighten("feasible"), bound.quantize(16, seed=0)):
        size = model.num_variables
        matrix = SparsePauliOp.from_sparse_list(model.to_pauli(), size).to_matrix(sparse=True)
        expected = energies(model, patterns(size)[:, ::-1])
        assert matrix.diagonal().real == pytest.approx(expected, abs=1e-12 * np.abs(expected).max())


def test_measured_counts_decode_to_the_state_prepared():
    model = (n - 7 * a + Const(n + b <= 4)).compile()
    circuit = QuantumCircuit(model.num_variables)
    circuit.x([qubit for qubit, bit in enumerate(model.encode({n: 3, a: 1, b: 0}).values()) if bit])
    circuit.measure_all()
    counts = StatevectorSampler().run([circuit], shots=5).result()[0].data.meas.get_counts()
    best = model.decode_counts(counts, first_bit="right").best
    assert (best[n], best[a], best[b], best.energy, best.num_occurrences) == (3, 1, 0, -4, 5)


def test_registers_and_unseen_strings():
    result = SMALL.decode_counts({"0 11": np.int64(2), "001": 0, "000": 3.0}, first_bit="right")
    assert [(each.objective, each.num_occurrences) for each in result] == [(-1, 2), (0, 3)]
    assert not len(SMALL.decode_counts({}, first_bit="left"))


@pytest.mark.parametrize(
    "counts, first_bit, message",
    [
        ({"001": 1}, "little", "first_bit is"),
        ({"01": 1}, "left", "has 2 bits, and the model has 3"),
        ({"0x1": 1}, "left", "not a string of 0s and 1s"),
        ({5: 1}, "left", "not a string of 0s and 1s"),
        (["001"], "left", "expected a dict"),
        *[({"001": count}, "left", "whole number of shots") for count in (0.5, -1, np.nan, "3", 10**400)],
    ],
)
def test_bad_counts(counts, first_bit, message):
    with pytest.raises(QdslError, match=message):
        SMALL.decode_counts(counts, first_bit=first_bit)
