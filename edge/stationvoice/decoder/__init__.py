"""Viterbi search: isolated words, continuous speech, the phone loop, and n-gram models."""
