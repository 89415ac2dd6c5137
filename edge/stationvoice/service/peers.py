"""Whoever is on a port, for as long as one link session lasts. A reset forgets all of it."""

import hmac
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stationvoice_bridge.errors import BridgeError, Refused
from stationvoice_bridge.protocol import requests
from stationvoice_bridge.protocol.keys import read_key, signature
from stationvoice_bridge.protocol.messages import pack, unpack
from stationvoice_bridge.transport.port import Port


@dataclass(eq=False)
class Peer:
    port: Port
    session: int
    sells: bool  # it is on the controller's port
    codes: frozenset[str] | None = None  # its last subset
    update: str | None = None  # the SHA-256 of the bundle that it is sending
    recording: bytes = b""
    _challenge: bytes | None = None
    _signed: int = 0

    def send(self, op: str, number: int, /, **fields: Any) -> None:
        """From any thread. `number` is the request's id, or 0 for a notice."""
        self.port.send(pack({"op": op, "id": number, **fields}), self.session)

    def refuse(self, number: int, refusal: Refused) -> None:
        self.send("error", number, error=refusal.error, detail=refusal.detail[:300])

    def new_challenge(self) -> bytes:
        self._challenge, self._signed = secrets.token_bytes(16), 0
        return self._challenge

    def verified(self, signed: requests.Signed, key_path: Path) -> requests.Request:
        """The request inside. The key is read each time, so that rotating it takes effect at once."""
        try:
            key = read_key(key_path)
        except BridgeError as error:
            raise Refused("no_key", f"on the board, {error}") from None
        challenge, self._challenge = self._challenge, None  # one wrong try spends it
        if challenge is None or not hmac.compare_digest(
            signed.mac, signature(key, challenge, self._signed, signed.body)
        ):
            raise Refused("wrong_key", "the request is not signed with this board's service key, or was played again")
        self._challenge, self._signed = challenge, self._signed + 1
        if (message := unpack(signed.body)) is None:
            raise Refused("bad_request", "the signed body is not a message")
        return requests.parse({**message, "id": signed.id})
