"""Unit types: how a layer answers its input."""

UNITS = {
    "bernoulli": "dbn.rbm.units.bernoulli:Bernoulli",
    "gaussian": "dbn.rbm.units.gaussian:Gaussian",
    "rectified": "dbn.rbm.units.rectified:Rectified",
    "softmax": "dbn.rbm.units.softmax:Softmax",
    "replicated_softmax": "dbn.rbm.units.replicated:ReplicatedSoftmax",
    "binomial": "dbn.rbm.units.binomial:Binomial",
    "pooled": "dbn.rbm.units.pooled:Pooled",
    "max_pooled": "dbn.rbm.units.pooled:MaxPooled",
}
