"""The site's service key, and signing with it. The key itself never crosses the line."""

import hmac
from pathlib import Path

import platformdirs

from stationvoice_bridge.errors import BridgeError

KEY_BYTES = 32


def default_key_path() -> Path:
    """Return where `key` writes the service key, and where `serve` and `diag` look for it."""
    return platformdirs.user_config_path("stationvoice") / "service.key"


def read_key(path: Path) -> bytes:
    """Read a key that is stored as hexadecimal text. Raises `BridgeError` if it is missing or malformed."""
    try:
        with path.open("rb") as file:
            key = bytes.fromhex(file.read(1024).decode("utf-8-sig"))
    except FileNotFoundError:
        raise BridgeError(f"there is no service key at {path}: `stationvoice key` makes one on the board") from None
    except OSError as error:
        raise BridgeError(f"cannot read the service key at {path}: {error.strerror}") from None
    except ValueError:
        key = b""
    if len(key) != KEY_BYTES:
        raise BridgeError(f"{path} is not a service key, which is {2 * KEY_BYTES} hexadecimal digits")
    return key


def signature(key: bytes, challenge: bytes, count: int, body: bytes) -> bytes:
    """Compute the HMAC-SHA256 of a request's `body`.

    `count` is the number of requests that were signed under `challenge` before, so that none can be replayed.
    """
    return hmac.digest(key, challenge + count.to_bytes(4) + body, "sha256")
