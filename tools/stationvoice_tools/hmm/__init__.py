"""Training tied-triphone mixture models."""
