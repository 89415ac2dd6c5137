"""The parts of a bundle: a station list, its search trees, and a model in 8 bits."""
