"""Confidence: its features, the normalised confidence measure (NCM), and the calibrated decision."""
