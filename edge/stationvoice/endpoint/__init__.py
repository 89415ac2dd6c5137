"""Endpointing: where an utterance starts and ends in live audio."""
