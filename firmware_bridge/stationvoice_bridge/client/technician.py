"""The diagnostic requests that take more than one exchange, or need the service key."""

import hashlib
import io
import itertools
import wave
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from stationvoice_bridge.client.controller import Controller
from stationvoice_bridge.errors import BridgeError, LinkReset
from stationvoice_bridge.protocol import blocks
from stationvoice_bridge.protocol.keys import read_key, signature
from stationvoice_bridge.protocol.messages import Message, pack

_ATTEMPTS = 5  # an update gives up after this many link resets with no block sent in between
_RECONNECT_SECONDS = 30.0

type Progress = Callable[[int, int], None]  # gets the amount done, and the total


class Technician:
    """A diagnostic client on top of a `Controller`. `key_path` is read only for signed requests."""

    def __init__(self, controller: Controller, key_path: Path) -> None:
        self.controller, self._key_path = controller, key_path
        self._challenge: bytes | None = None
        self._count = 0

    def signed(self, op: str, /, **fields: Any) -> Message:
        """Send a request that needs the service key, and return the reply's fields. Raises `Refused` or `LinkReset`."""
        key, body = read_key(self._key_path), pack({"op": op, "id": 0, **fields})
        challenge, self._challenge = self._challenge, None  # after any failure, start afresh
        if challenge is None:
            challenge, self._count = self.controller.request("challenge")["challenge"], 0
        reply = self.controller.request("signed", body=body, mac=signature(key, challenge, self._count, body))
        self._challenge, self._count = challenge, self._count + 1
        return reply

    def vocabulary(self) -> Iterator[Message]:
        """Yield the `kind`, `code` and `name` of every entry, fetching them a page at a time."""
        hashes, start = set(), 0
        while entries := (page := self.controller.request("vocabulary", start=start))["entries"]:
            hashes.add(page["vocabulary"])
            if len(hashes) > 1:
                raise BridgeError("the vocabulary changed while it was being read: try again")
            yield from (dict(zip(("kind", "code", "name"), entry, strict=True)) for entry in entries)
            start += len(entries)

    def record(self, seconds: float, progress: Progress) -> bytes:
        """Record the board's microphone for `seconds`, and return the bytes of a 16-bit mono WAV file."""
        recording = self.signed("record", milliseconds=round(1000 * seconds))
        samples = b""
        while len(samples) < recording["size"]:
            if not (data := self.signed("fetch", start=len(samples))["data"]):
                raise BridgeError("the board no longer has the recording: try again")
            samples += data
            progress(len(samples), recording["size"])
        with wave.open(buffer := io.BytesIO(), "wb") as file:
            file.setparams((1, 2, recording["rate"], 0, "NONE", ""))
            file.writeframes(samples)
        return buffer.getvalue()

    def update(self, bundle: bytes, progress: Progress) -> Message:
        """Send the blocks of `bundle` that the board lacks, and have it switch. Resumes after a link reset."""
        digest, own = hashlib.sha256(bundle).digest(), blocks.digests(bundle)
        sent = resets = 0
        while True:
            try:
                theirs = self.signed("update_begin", sha256=digest, size=len(bundle))["digests"]
                pairs = itertools.zip_longest(own, theirs)
                lacking = [block for block, (ours, other) in enumerate(pairs) if ours != other]
                known = self._pieces_in(lacking)
                for done, block in enumerate(lacking, start=1):
                    data, pieces = blocks.compressed(bundle, block, known)
                    self.signed("update_block", block=block, data=data, pieces=pieces)
                    sent, resets = sent + len(data), 0
                    progress(done, len(lacking))
                return {**self.signed("update_commit"), "bytes_sent": sent}
            except LinkReset:
                resets += 1
                if resets == _ATTEMPTS or not self.controller.wait_until_up(_RECONNECT_SECONDS):
                    raise LinkReset("the link keeps failing; the same command will resume the update") from None

    def _pieces_in(self, numbers: list[int]) -> dict[bytes, int]:
        """Map the digest of each piece in these blocks of the board's running bundle to the piece's number."""
        known: dict[bytes, int] = {}
        for start in range(0, len(numbers), blocks.MAX_BLOCKS_ASKED):
            asked = numbers[start : start + blocks.MAX_BLOCKS_ASKED]
            for block, digests in zip(asked, self.signed("update_pieces", blocks=asked)["digests"], strict=True):
                known.update(zip(digests, itertools.count(block * blocks.PIECES_IN_BLOCK)))
        return known
