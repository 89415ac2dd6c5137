"""Training tied-triphone GMM-HMMs: flat start, trees, LDA and MLLT, MMI and MLLR."""
