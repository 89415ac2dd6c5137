"""Whole requests, offline: units, language models, the domain file, and the graph that the kiosk searches."""
