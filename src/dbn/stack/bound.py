"""The variational lower bound on a stack's log-likelihood (Hinton, Osindero and Teh, 2006)."""

from torch import Tensor

from dbn.compute.noise import Noise
from dbn.stack.model import Stack


def unnormalised_bound(stack: Stack, rows: Tensor, noise: Noise) -> Tensor:
    """For each row, E_q[log p(v, h) - log q(h | v)] from one draw, plus the top RBM's log Z.

    q is the upward pass. For one layer this is exactly -F(v).
    """
    states, total = rows, rows.new_zeros(len(rows))
    for rbm in stack.layers[:-1]:
        field = rbm.hidden_field(states)
        hidden = rbm.hidden.sample(field, noise)
        total += rbm.visible.log_probability(states, rbm.visible_field(hidden))
        total -= rbm.hidden.log_probability(hidden, field)
        states = hidden
    return total - stack.layers[-1].free_energy(states)
