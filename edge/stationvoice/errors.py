"""Faults in what a user supplied. The command line prints these without a traceback."""


class StationVoiceError(ValueError):
    """Bad input, with a message that names the cause."""


class AudioError(StationVoiceError):
    """Audio that cannot be read or captured."""


class FormatError(StationVoiceError):
    """A bundle or a trained model that cannot be used."""
