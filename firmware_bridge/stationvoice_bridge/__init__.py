"""The serial link to a stationvoice board, and the controller's end of it. Imports neither numpy nor numba."""

from stationvoice_bridge.client.controller import Controller, Ending, Outcome
from stationvoice_bridge.errors import BridgeError, LinkReset, Refused
from stationvoice_bridge.transport.port import PortSettings

__all__ = ["BridgeError", "Controller", "Ending", "LinkReset", "Outcome", "PortSettings", "Refused"]
