"""Handlers that replace the bundle: an update over the serial line, a rollback, or a local install."""

from stationvoice.errors import StationVoiceError
from stationvoice.service.clients import Client
from stationvoice.service.dispatch import handles
from stationvoice.service.kiosk import Kiosk
from stationvoice.service.store import BundleStore, LoadedBundle
from stationvoice.service.worker import Worker
from stationvoice_bridge.protocol import requests
from stationvoice_bridge.protocol.blocks import BLOCK_BYTES, PIECE_BYTES, digests
from stationvoice_bridge.protocol.messages import Message


class Updater:
    """Changes the store on the worker, and hands each newly active bundle to the kiosk."""

    def __init__(self, kiosk: Kiosk, store: BundleStore, worker: Worker) -> None:
        self._kiosk, self._store, self._worker = kiosk, store, worker
        self._revision = store.revision()

    def tick(self) -> None:
        """Load a bundle that `stationvoice install` has made active since the last call."""
        if self._worker.is_idle and self._store.revision() != self._revision:
            self._revision = self._store.revision()
            self._worker.submit(lambda: self._switch(self._store.load()))

    @handles(requests.UpdateBegin, on_worker=True)
    def _on_begin(self, client: Client, request: requests.UpdateBegin) -> Message:
        client.update = request.sha256.hex()
        return {"digests": self._store.begin_update(client.update, request.size, self._kiosk.loaded)}

    @handles(requests.UpdatePieces, on_worker=True)
    def _on_pieces(self, client: Client, request: requests.UpdatePieces) -> Message:
        blocks = self._kiosk.loaded.read_parts(request.blocks, BLOCK_BYTES)
        return {"digests": [digests(block, PIECE_BYTES) for block in blocks]}

    @handles(requests.UpdateBlock, on_worker=True)
    def _on_block(self, client: Client, request: requests.UpdateBlock) -> Message:
        digest = _announced(client)
        dictionary = b"".join(self._kiosk.loaded.read_parts(request.pieces, PIECE_BYTES))
        self._store.write_block(digest, request.block, request.data, dictionary)
        return {}

    @handles(requests.UpdateCommit, on_worker=True)
    def _on_commit(self, client: Client, request: requests.UpdateCommit) -> Message:
        return self._switch(self._store.commit_update(_announced(client), self._kiosk.loaded))

    @handles(requests.Rollback, on_worker=True)
    def _on_rollback(self, client: Client, request: requests.Rollback) -> Message:
        return self._switch(self._store.roll_back())

    def _switch(self, loaded: LoadedBundle) -> Message:
        """From the worker, have the main loop switch to `loaded`. Return the reply that describes it."""
        self._revision = self._store.revision()
        self._worker.post(lambda: self._kiosk.switch_bundle(loaded))
        return {"sha256": loaded.sha256, "names": len(loaded.recognizer.codes)}


def _announced(client: Client) -> str:
    """Return the SHA-256 of the bundle that the client is sending."""
    if client.update is None:
        raise StationVoiceError("send update_begin first")
    return client.update
