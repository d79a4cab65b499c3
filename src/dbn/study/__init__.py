"""The experiment: arms, reference models, probes and likelihoods on a prepared data set."""
