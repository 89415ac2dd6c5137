"""A training run from recipe to trained model."""
