"""Acoustic features: mel filterbank energies, log-mel, MFCC and PLP, and their normalisation."""
