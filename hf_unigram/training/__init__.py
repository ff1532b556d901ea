"""Word counts to a model: seed, fit by EM, prune."""
