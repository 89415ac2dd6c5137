"""Data augmentation: segment sampling, splicing, prosody, rooms and noise."""
