"""The `serve` and `install` subcommands."""

import logging
import signal
from pathlib import Path

from stationvoice.audio.capture import channels_needed
from stationvoice.audio.microphone import Microphone
from stationvoice.audio.sources import FilePlayer
from stationvoice.bundle.format import BUNDLE
from stationvoice.errors import FormatError, StationVoiceError
from stationvoice.service.health import start_logging
from stationvoice.service.server import Server
from stationvoice.service.settings import SettingsFile
from stationvoice.service.startup import return_freed_memory
from stationvoice.service.store import BundleStore
from stationvoice_bridge.protocol.keys import default_key_path


def serve(settings_path: Path | None, key: Path | None, audio: list[Path] | None, **overrides: object) -> None:
    """Run the kiosk service until SIGTERM or SIGINT. `overrides` are the settings given on the command line."""
    file = SettingsFile(settings_path)
    settings = file.read().overridden(overrides)
    if settings.port is None:
        raise StationVoiceError(f"no port: pass --port, or set `port` in {file.path}")
    recent, store = start_logging(), BundleStore(settings.bundle)
    loaded = store.load()
    channels = channels_needed(settings.channel, settings.echo_channel)
    source = FilePlayer(audio, channels) if audio else Microphone(settings.microphone, channels)
    server = Server(settings, file, key or default_key_path(), store, loaded, source, recent)
    del loaded  # or this bundle would stay in memory after an update
    return_freed_memory()
    for signum in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signum, lambda *_: server.stop())
    server.run()


def install(file: Path | None, roll_back: bool, settings_path: Path | None, bundle: str | None) -> None:
    """Make the bundle in `file` the active one, or with `roll_back` the previous one. A running service follows."""
    if (file is None) != roll_back:
        raise StationVoiceError("give either a bundle or --rollback")
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    store = BundleStore(bundle or SettingsFile(settings_path).read().bundle)
    if file is None:
        loaded = store.roll_back()
    else:
        data = BUNDLE.read_bytes(file)
        try:
            loaded = store.install(data)
        except FormatError as error:
            raise FormatError(f"{file}: {error}") from None
    print(f"bundle {loaded.sha256[:16]} is active, with {len(loaded.recognizer.codes)} names, in {store.folder}")
