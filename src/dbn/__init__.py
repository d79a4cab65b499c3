"""Deep Belief Network pretraining. The public Python interface is `dbn.estimators`."""

__version__ = "0.1.0"
