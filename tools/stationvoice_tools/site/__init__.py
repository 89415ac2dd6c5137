"""One site's own voices and hall: recording them, and adapting a bundle to them."""
