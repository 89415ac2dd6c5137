"""The state that the service keeps for each connected controller or laptop."""

import hmac
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stationvoice_bridge.errors import BridgeError, Refused
from stationvoice_bridge.protocol import requests
from stationvoice_bridge.protocol.keys import read_key, signature
from stationvoice_bridge.protocol.messages import Message, pack, unpack
from stationvoice_bridge.transport.port import Port


@dataclass(eq=False)
class Client:
    """The other end of a port, for one session of the link. A link reset discards it."""

    port: Port
    session: int
    is_controller: bool  # it is on the controller's port, and not on the service port
    codes: frozenset[str] | None = None  # the last subset that it sent, for `same_codes`
    update: str | None = None  # the SHA-256 of the bundle that it is sending
    recording: bytes = b""  # samples that it has yet to fetch
    _challenge: bytes | None = None
    _signed: int = 0  # requests accepted under the challenge

    def send(self, op: str, request_id: int, /, **fields: Any) -> None:
        """Send a message, from any thread. `request_id` is 0 for a notice."""
        self.port.send(pack({"op": op, "id": request_id, **fields}), self.session)

    def reply(self, request_id: int, outcome: Message | Refused) -> None:
        """Answer a request with `ok` and these fields, or with `error`."""
        if isinstance(outcome, Refused):
            self.refuse(request_id, outcome)
        else:
            self.send("ok", request_id, **outcome)

    def refuse(self, request_id: int, refusal: Refused) -> None:
        """Answer a request with `error`."""
        self.send("error", request_id, error=refusal.error, detail=refusal.detail[:300])

    def new_challenge(self) -> bytes:
        """Return a new random challenge, which replaces the last one."""
        self._challenge, self._signed = secrets.token_bytes(16), 0
        return self._challenge

    def verified(self, signed: requests.Signed, key_path: Path) -> requests.Request:
        """Check a signature, and return the request that it covers. Raises `Refused`.

        The key is read each time, so that rotating it takes effect at once.
        """
        try:
            key = read_key(key_path)
        except BridgeError as error:
            raise Refused("no_key", f"on the board, {error}") from None
        challenge, self._challenge = self._challenge, None  # one wrong signature invalidates it
        expected = challenge and signature(key, challenge, self._signed, signed.body)
        if not expected or not hmac.compare_digest(signed.mac, expected):
            raise Refused("wrong_key", "the request is not signed with this board's service key, or was played again")
        self._challenge, self._signed = challenge, self._signed + 1
        if (message := unpack(signed.body)) is None:
            raise Refused("bad_request", "the signed body is not a message")
        return requests.parse({**message, "id": signed.id})
