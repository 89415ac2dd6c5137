"""Recording speech at one site, and adapting a bundle to it."""
