"""Scoring a bundle on recordings."""
