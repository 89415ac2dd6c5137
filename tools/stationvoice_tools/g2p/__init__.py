"""Grapheme-to-phoneme conversion: Korean rules, and pronouncing dictionaries for other languages."""
