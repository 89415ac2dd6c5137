"""Bundle files taken apart and put together without the code under test."""

import hashlib

import msgpack

from stationvoice.bundle.format import BUNDLE


def sealed(body, version=1):
    """With a right checksum, as a faulty or hostile writer would make it."""
    return msgpack.packb([BUNDLE.magic, version, hashlib.sha256(body).digest(), body])


def opened(path):
    return msgpack.unpackb(msgpack.unpackb(path.read_bytes())[3])
