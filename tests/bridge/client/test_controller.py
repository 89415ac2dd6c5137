import pytest

from stationvoice_bridge import BridgeError, Controller, LinkReset
from stationvoice_bridge.transport.null_modem import NullModem


def test_no_board_and_no_port():
    with NullModem() as cable, Controller(cable.controller) as controller, pytest.raises(LinkReset, match="baud"):
        controller.hello()
    with pytest.raises(BridgeError, match="cannot open the port /dev/nonesuch: there is no such device"):
        Controller("/dev/nonesuch")
    with NullModem() as cable, Controller(cable.controller), pytest.raises(BridgeError, match="another program"):
        Controller(cable.controller)
