"""What can go wrong on the link. The command line prints these without a traceback."""


class BridgeError(Exception):
    """A failure of the link or its use, with a message that names the cause."""


class LinkReset(BridgeError):
    """The link went down before the answer came. The request may or may not have been carried out."""


class Refused(BridgeError):
    """The board answered with an error. `error` is one of the protocol's codes, and `detail` is for people."""

    def __init__(self, error: str, detail: str) -> None:
        super().__init__(f"{detail} ({error})")
        self.error, self.detail = error, detail
