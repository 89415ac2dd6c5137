"""Language understanding: the domain, semantic error correction, and slot filling."""
