"""The diagnostic requests that take more than one exchange, or need the service key."""

import hashlib
import io
import itertools
import wave
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from stationvoice_bridge.client.controller import Controller
from stationvoice_bridge.errors import BridgeError, LinkReset, Refused
from stationvoice_bridge.protocol import blocks
from stationvoice_bridge.protocol.keys import read_key, signature
from stationvoice_bridge.protocol.messages import Message, pack

_ATTEMPTS = 5  # in a row that send nothing, before an update gives up
_RECONNECT_SECONDS = 30.0

Progress = Callable[[int, int], None]  # done, out of


class Technician:
    def __init__(self, controller: Controller, key_path: Path) -> None:
        self.controller, self._key_path = controller, key_path
        self._challenge: bytes | None = None
        self._count = 0

    def signed(self, op: str, /, **fields: Any) -> Message:
        key, body = read_key(self._key_path), pack({"op": op, "id": 0, **fields})
        challenge, self._challenge = self._challenge, None  # after any failure, start afresh
        if challenge is None:
            challenge, self._count = self.controller.request("challenge")["challenge"], 0
        reply = self.controller.request("signed", body=body, mac=signature(key, challenge, self._count, body))
        self._challenge, self._count = challenge, self._count + 1
        return reply

    def vocabulary(self) -> Iterator[Message]:
        hashes, start = set(), 0
        while entries := (page := self.controller.request("vocabulary", start=start))["entries"]:
            hashes.add(page["vocabulary"])
            if len(hashes) > 1:
                raise BridgeError("the vocabulary changed while it was being read: try again")
            yield from (dict(zip(("kind", "code", "name"), entry, strict=True)) for entry in entries)
            start += len(entries)

    def record(self, seconds: float, progress: Progress) -> bytes:
        """A WAV file of what the microphone hears next. The board holds it in memory only."""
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
        """Send the blocks that the board lacks, and have it switch. It goes on by itself after a link reset."""
        digest, own, sent, idle = hashlib.sha256(bundle).digest(), blocks.digests(bundle), 0, 0
        while True:
            try:
                theirs = self.signed("update_begin", sha256=digest, size=len(bundle))["digests"]
                pairs = itertools.zip_longest(own, theirs)
                lacking = [block for block, (ours, other) in enumerate(pairs) if ours != other]
                known = self._pieces_in(lacking)
                for done, block in enumerate(lacking, start=1):
                    data, pieces = blocks.compressed(bundle, block, known)
                    self.signed("update_block", block=block, data=data, pieces=pieces)
                    sent, idle = sent + len(data), 0
                    progress(done, len(lacking))
                return {**self.signed("update_commit"), "bytes_sent": sent}
            except LinkReset:
                idle += 1
                if idle == _ATTEMPTS or not self.controller.wait_until_up(_RECONNECT_SECONDS):
                    raise LinkReset("the link keeps failing; the same command will resume the update") from None

    def _pieces_in(self, numbers: list[int]) -> dict[bytes, int]:
        """The running bundle's pieces in those blocks, by digest; none if the board's software is too old to tell."""
        known: dict[bytes, int] = {}
        try:
            for start in range(0, len(numbers), blocks.MAX_BLOCKS_ASKED):
                asked = numbers[start : start + blocks.MAX_BLOCKS_ASKED]
                for block, digests in zip(asked, self.signed("update_pieces", blocks=asked)["digests"], strict=True):
                    known.update(zip(digests, itertools.count(block * blocks.PIECES_IN_BLOCK)))
        except Refused as refusal:
            if refusal.error != "unknown_request":
                raise
        return known
