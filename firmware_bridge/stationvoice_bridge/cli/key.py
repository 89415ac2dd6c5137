"""The `key` subcommand."""

import secrets
from pathlib import Path

from stationvoice_bridge.atomic import write_atomically
from stationvoice_bridge.errors import BridgeError
from stationvoice_bridge.protocol.keys import KEY_BYTES, default_key_path


def make_key(path: Path | None, rotate: bool) -> None:
    """Write a new random service key that only its owner can read. An existing one is replaced only if `rotate`."""
    path = path or default_key_path()
    if path.exists() and not rotate:
        raise BridgeError(f"{path} exists. With --rotate it is replaced, and every copy of it stops working")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, secrets.token_hex(KEY_BYTES).encode() + b"\n", mode=0o600)
    print(f"wrote {path}: copy it to the technician's laptop, and keep it secret")
