"""Reliable messages over a serial line: frames, the link, and the port."""
