"""The exact test log-likelihood of a 16-unit RBM on MNIST cut at 0.5.

Run `python benchmarks/small_rbm.py FOLDER`, with MNIST's IDX files in the folder.
"""

import sys

from dbn.data.raw import TEST, TRAIN
from dbn.data.readers.base import Source
from dbn.data.readers.source import read_source
from dbn.estimators import RBMTransformer

if __name__ == "__main__":
    raw = read_source(Source(source=sys.argv[1]))
    bits = raw.features[:].reshape(-1, 784) > 127.5
    train, test = (bits[raw.parts == part] for part in (TRAIN, TEST))
    for seed in range(3):
        rbm = RBMTransformer(16, batch_size=100, n_iter=50, random_state=seed).fit(train)
        print(f"Seed {seed}: {rbm.log_likelihood(test).mean():.1f} nats", flush=True)
