"""Compiling lexicons and language models into the graphs that the decoders search."""
