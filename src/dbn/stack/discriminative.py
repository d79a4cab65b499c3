"""The discriminative half of a hybrid objective (Larochelle and Bengio, 2008)."""

from dataclasses import replace

from torch import Tensor
from torch.nn.functional import cross_entropy

from dbn.compute.ranks import Ranks
from dbn.stack.labelled import LabelledDBN
from dbn.stack.model import Stack
from dbn.training.optimiser import AdamW

_TOP_RBM_RATE = 0.03  # any faster, and its samples stray from the class asked for


class Discriminator:
    """Raises log p(label | row) by moving the recognition layers and the top RBM of `dbn`."""

    def __init__(self, dbn: LabelledDBN, ranks: Ranks) -> None:
        self.dbn, self.layers = dbn, (*dbn.recognition.layers, dbn.top)
        # Aliases keep autograd out of the other learning rules. W is transposed in memory.
        tensors = [tensor for rbm in self.layers for tensor in (rbm.weight.T, rbm.hidden_bias)]
        aliases = [tensor.detach() for tensor in (*tensors, dbn.top.visible_bias)]
        groups = [(slice(-3), 1.0), (slice(-3, None), _TOP_RBM_RATE)]
        self.optimiser = AdamW(aliases, groups, 0.0, ranks)

    def update(self, rows: Tensor, labels: Tensor, rate: float) -> None:
        self.optimiser.descend(self.loss(rows, labels), rate)

    def loss(self, rows: Tensor, labels: Tensor) -> Tensor:
        *pairs, visible_bias = self.optimiser.parameters
        *below, top = (
            replace(rbm, weight=weight.T, hidden_bias=bias)
            for rbm, weight, bias in zip(self.layers, pairs[::2], pairs[1::2], strict=True)
        )
        top = replace(top, visible_bias=visible_bias)
        scores = replace(self.dbn, recognition=Stack(tuple(below)), top=top).class_scores(rows)
        return cross_entropy(scores, labels.long())
