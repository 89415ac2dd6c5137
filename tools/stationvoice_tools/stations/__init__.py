"""Station lists, and what passengers call each station."""
