"""The bundle format, and the checked container that it is stored in."""
