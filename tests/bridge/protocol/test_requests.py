import re

from stationvoice_bridge.protocol import requests
from tests.conftest import ROOT


def test_the_protocol_page_lists_every_request_with_its_fields_and_whether_it_is_signed():
    page, listed = (ROOT / "docs/protocol.md").read_text("utf-8"), {}
    for heading, rows in re.findall(r"^\| (Request|Signed request) \|.*\n.*\n((?:\|.*\n)+)", page, re.M):
        for ops, fields in (row.split("|")[1:3] for row in rows.splitlines()):
            for op in re.findall(r"`(\w+)`", ops):
                listed[op] = heading == "Signed request", set(re.findall(r"`(\w+)`", fields)) - {"id"}
    assert listed == {
        op: (issubclass(kind, requests.KeyedRequest), set(kind.__struct_fields__) - {"id"})
        for op, kind in requests.BY_OP.items()
    }
