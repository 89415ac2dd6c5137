"""Recordings, transcripts and their augmentation."""
