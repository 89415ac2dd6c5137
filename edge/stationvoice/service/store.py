"""Installed bundles. Switching is the renaming of one small file, so a kill at any point leaves a working bundle.

state.json          {"active": SHA-256 or null, "previous": the same}; null is the bundle that was configured
<SHA-256>.svb
incoming-<SHA-256>  an update that is on its way
"""

import contextlib
import fcntl
import hashlib
import logging
import os
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import platformdirs
from msgspec import Meta, Struct

from stationvoice.bundle.format import BUNDLE, SHIPPED, locate
from stationvoice.errors import FormatError, StationVoiceError
from stationvoice.recognizer import Recognizer
from stationvoice.service.startup import prepare_recognizer
from stationvoice_bridge.atomic import write_atomically
from stationvoice_bridge.protocol.blocks import BLOCK_BYTES, digests

log = logging.getLogger(__name__)

Digest = Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]


class _State(Struct, frozen=True):
    active: Digest | None = None
    previous: Digest | None = None


class LoadedBundle(NamedTuple):
    """A ready recogniser, with the file that it came from."""

    recognizer: Recognizer
    path: Path
    sha256: str
    is_fallback: bool = False  # the bundle that should be active would not load

    def read_parts(self, numbers: Sequence[int], size: int) -> list[bytes]:
        """Read the parts with these `numbers`, of `size` bytes each, from the file. A missing part is empty."""
        try:
            with self.path.open("rb") as file:
                return [os.pread(file.fileno(), size, number * size) for number in numbers]
        except FileNotFoundError:
            return [b""] * len(numbers)


class BundleStore:
    """The updates that replace the `configured` bundle, which is a path, a shipped name, or `None` for the default.

    Each configured bundle has its own folder, so configuring another one sets these updates aside.
    """

    def __init__(self, configured: str | None) -> None:
        self._base = locate(configured)
        self.folder = _folder(configured)
        self._state_path = self.folder / "state.json"

    def revision(self) -> bytes | None:
        """Return a value that changes whenever this process or another makes a bundle active."""
        try:
            return self._state_path.read_bytes()
        except FileNotFoundError:
            return None

    def load(self) -> LoadedBundle:
        """Load the active bundle; failing that the previous one, and then the configured one."""
        state, intact = self._state()
        for digest in filter(None, (state.active, state.active and state.previous)):
            try:
                return _load(self._path(digest))._replace(is_fallback=digest != state.active)
            except FormatError as error:
                log.error("%s", error)
        return _load(self._base)._replace(is_fallback=bool(state.active) or not intact)

    def would_fall_back(self, running: LoadedBundle) -> bool:
        """Return whether the active bundle would fail to load at the next start.

        A file with the `running` bundle's hash is not loaded again, since that would double the memory in use.
        """
        state, intact = self._state()
        with contextlib.suppress(OSError), self._path(state.active).open("rb") as file:
            if intact and hashlib.file_digest(file, "sha256").hexdigest() == running.sha256:
                return False
        return self.load().is_fallback

    def install(self, data: bytes, running: LoadedBundle | None = None) -> LoadedBundle:
        """Check and self-test the bundle in `data`, and only then make it active. Raises `FormatError`.

        The bundle that was active becomes the previous one; or `running` does, if the active one had failed to load.
        """
        recognizer, digest = prepare_recognizer(BUNDLE.decode(data), log.info), hashlib.sha256(data).hexdigest()
        with self._locked():
            state = self._state()[0]
            working = state.active
            if running and running.is_fallback:
                working = None if running.path == self._base else running.sha256
            write_atomically(self._path(digest), data)
            self._switch(state if digest == state.active else _State(digest, working))
        return LoadedBundle(recognizer, self._path(digest), digest)

    def roll_back(self) -> LoadedBundle:
        """Swap the active and the previous bundle, so that a second call undoes the first."""
        with self._locked():
            state = self._state()[0]
            if state.active == state.previous:
                raise StationVoiceError("there is no earlier bundle to go back to")
            loaded = _load(self._path(state.previous))
            self._switch(_State(state.previous, state.active))
        return loaded

    def begin_update(self, digest: str, size: int, running: LoadedBundle) -> list[bytes]:
        """Create the file for an incoming bundle of `size` bytes, and return the digests of its blocks.

        It starts as what an interrupted update with the same SHA-256 `digest` left, or else as a copy of `running`.
        """
        with self._locked():
            incoming = self._incoming(digest)
            for other in set(self.folder.glob("incoming-*")) - {incoming}:
                other.unlink()
            start = b""
            for path in (running.path, incoming):
                with contextlib.suppress(FileNotFoundError):
                    start = path.read_bytes()
            start = start[:size].ljust(size, b"\0")
            write_atomically(incoming, start)
        return digests(start)

    def write_block(self, digest: str, block: int, compressed: bytes, dictionary: bytes) -> None:
        """Decompress one block with zlib's preset `dictionary`, and write it into the incoming bundle."""
        try:
            data = zlib.decompressobj(zdict=dictionary).decompress(compressed, BLOCK_BYTES)
        except zlib.error:
            raise StationVoiceError("the block is not zlib data, or not with those pieces") from None
        with self._incoming(digest).open("r+b") as file:
            if block * BLOCK_BYTES + len(data) > file.seek(0, 2):
                raise StationVoiceError("the block lies past the end of the bundle")
            file.seek(block * BLOCK_BYTES)
            file.write(data)

    def commit_update(self, digest: str, running: LoadedBundle) -> LoadedBundle:
        """Check the incoming bundle against its SHA-256 `digest`, and install it."""
        data = self._incoming(digest).read_bytes()
        if hashlib.sha256(data).hexdigest() != digest:
            self._incoming(digest).unlink()
            raise StationVoiceError("what arrived is not the bundle that was announced: send it again")
        return self.install(data, running)

    def _state(self) -> tuple[_State, bool]:
        """Return the state, and whether its file is intact. A damaged one counts as empty."""
        try:
            return msgspec.json.decode(self.revision() or b"{}", type=_State), True
        except msgspec.MsgspecError as error:
            log.error("%s is damaged: %s", self._state_path, error)
            return _State(), False

    def _switch(self, state: _State) -> None:
        """Save `state`, and delete the files that it does not need."""
        write_atomically(self._state_path, msgspec.json.encode(state))
        needed = {self._path(state.active), self._path(state.previous)}
        for pattern in ("*.svb", "incoming-*", ".*.partial"):
            for path in set(self.folder.glob(pattern)) - needed:
                path.unlink()

    def _path(self, digest: str | None) -> Path:
        return self.folder / f"{digest}.svb" if digest else self._base

    def _incoming(self, digest: str) -> Path:
        return self.folder / f"incoming-{digest}"

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def _folder(configured: str | None) -> Path:
    """Return the folder for the updates of a configured bundle.

    A path goes by the hash of its content. A shipped bundle goes by its name, so that upgrading the package does not
    undo a site's vocabulary.
    """
    root = platformdirs.user_data_path("stationvoice") / "bundles"
    if configured is None or configured == SHIPPED[0]:
        return root / "default"
    if configured not in SHIPPED:
        return root / hashlib.sha256(BUNDLE.read_bytes(Path(configured))).hexdigest()[:16]
    return root / configured


def _load(path: Path) -> LoadedBundle:
    stored = BUNDLE.open(path)
    return LoadedBundle(prepare_recognizer(stored.content, log.info), path, stored.sha256)
