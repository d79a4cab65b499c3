"""scikit-learn estimators that run on the same code as the pipeline."""

from dbn.estimators._rbm import RBMTransformer
from dbn.estimators._supervised import DBNClassifier, DBNRegressor
from dbn.estimators._transformer import DBNTransformer

__all__ = ["DBNClassifier", "DBNRegressor", "DBNTransformer", "RBMTransformer"]
