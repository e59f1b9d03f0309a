"""Run QAOA on Qiskit's simulator for a small knapsack, and decode the counts."""

import numpy as np
from qiskit.circuit.library import qaoa_ansatz
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit.quantum_info import SparsePauliOp
from scipy.optimize import minimize

from qdsl import Binary, Const

x = Binary("x", shape=4)
model = (Const(x @ [2, 3, 4, 5] <= 6) - x @ [7, 6, 9, 10]).compile()

terms = [term for term in model.to_pauli() if term[0]]  # the constant is only a phase
cost = SparsePauliOp.from_sparse_list(terms, model.num_variables)
cost /= np.abs(cost.coeffs).max()  # so that good angles are near 1
circuit = qaoa_ansatz(cost, reps=2)


def expectation(angles):
    return StatevectorEstimator().run([(circuit, cost, angles)]).result()[0].data.evs


ramp = [-0.5, -0.25, 0.25, 0.5]  # the mixer's angles fall, and the cost's rise
angles = minimize(expectation, ramp, method="COBYLA", options={"maxiter": 40}).x

circuit.measure_all()
counts = StatevectorSampler(seed=0).run([(circuit, angles)], shots=1000).result()[0].data.meas.get_counts()
result = model.decode_counts(counts, first_bit="right")
print(f"take {result.best[x]} for {result.best.objective:g}")
