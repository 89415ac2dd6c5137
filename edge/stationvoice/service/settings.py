"""The service's settings: one TOML file. docs/service.md explains each."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import platformdirs
import tomlkit
import tomlkit.exceptions
from msgspec import Meta, Struct

from stationvoice.audio.convert import MAX_CHANNELS
from stationvoice.endpoint.endpointer import EndpointSettings
from stationvoice.errors import StationVoiceError
from stationvoice_bridge.atomic import write_atomically
from stationvoice_bridge.transport.port import BAUDS, PortSettings

# What `diag set` may change. The ports are left out, so that a technician cannot cut the connection.
TUNABLE = ("accept", "confirm", "onset_db", "pause_ms", "long_pause_ms")

Channel = Annotated[int, Meta(ge=0, lt=MAX_CHANNELS)]


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """The fields of the settings file, with their defaults and limits."""

    port: str | None = None
    service_port: str | None = None
    baud: Annotated[int, Meta(ge=BAUDS.start, lt=BAUDS.stop)] = PortSettings.baud
    parity: Literal["none", "even", "odd"] = "none"
    stop_bits: Literal[1, 2] = 1
    microphone: str | None = None
    channel: Channel | None = None  # None: the first that carries sound
    echo_channel: Channel | None = None
    bundle: str | None = None
    accept: Annotated[float, Meta(gt=0.5, le=1)] | None = None  # None: the bundle's own
    confirm: Annotated[float, Meta(ge=0, le=1)] | None = None
    onset_db: Annotated[float, Meta(ge=2, le=40)] = EndpointSettings.onset_db
    pause_ms: Annotated[int, Meta(ge=160, le=2000)] = EndpointSettings.pause_ms
    long_pause_ms: Annotated[int, Meta(ge=160, le=3000)] = EndpointSettings.long_pause_ms

    def __post_init__(self) -> None:
        if self.long_pause_ms < self.pause_ms:
            raise ValueError("long_pause_ms cannot be less than pause_ms")
        if self.channel is not None and self.channel == self.echo_channel:
            raise ValueError("echo_channel must be another channel than channel")
        if self.port is not None and self.port == self.service_port:
            raise ValueError("service_port must be another port than port")

    def overridden(self, options: Mapping[str, object]) -> Settings:
        """Return a copy with the command-line options that are not `None`. Raises `StationVoiceError` if invalid."""
        given = {name: value for name, value in options.items() if value is not None}
        try:
            return msgspec.convert({**msgspec.structs.asdict(self), **given}, Settings)
        except msgspec.ValidationError as error:
            raise StationVoiceError(str(error)) from None

    @property
    def port_settings(self) -> PortSettings:
        """The serial settings, which both ports share."""
        return PortSettings(self.baud, self.parity, self.stop_bits)

    @property
    def endpointing(self) -> EndpointSettings:
        """The endpointer's settings."""
        return EndpointSettings(self.onset_db, self.pause_ms, self.long_pause_ms)


class SettingsFile:
    """The settings file at `path`, which must exist; or with `None` the default one, which need not."""

    def __init__(self, path: Path | None) -> None:
        self.path = path or platformdirs.user_config_path("stationvoice") / "settings.toml"
        self._optional = path is None

    def read(self) -> Settings:
        """Read and check the file. Raises `StationVoiceError`."""
        return self._checked(self._document())

    def change(self, name: str, value: str) -> Settings:
        """Save one tunable setting, keeping the file's comments, and return the file's new settings.

        `value` is a number, or `default` to remove the setting.
        """
        if name not in TUNABLE:
            raise StationVoiceError(f"{name!r} is not one of the tunable settings: {', '.join(TUNABLE)}")
        document = self._document()
        if value == "default":
            document.pop(name, None)
        else:
            try:
                document[name] = int(value) if value.isdecimal() else float(value)
            except ValueError:
                raise StationVoiceError(f"{name} must be a number, or 'default'") from None
        settings = self._checked(document)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self.path, tomlkit.dumps(document).encode())
        return settings

    def _document(self) -> Any:
        if self._optional and not self.path.exists():
            return tomlkit.document()
        try:
            return tomlkit.parse(self.path.read_text("utf-8-sig"))
        except UnicodeDecodeError:
            raise StationVoiceError(f"{self.path} must be saved as UTF-8") from None
        except tomlkit.exceptions.TOMLKitError as error:
            raise StationVoiceError(f"{self.path}: {error}") from None

    def _checked(self, document: Any) -> Settings:
        try:
            return msgspec.convert(document.unwrap(), Settings)
        except msgspec.ValidationError as error:
            raise StationVoiceError(f"{self.path}: {error}") from None
