"""Acoustic models: the scorer interface, state tying, the GMM and the transformer."""
