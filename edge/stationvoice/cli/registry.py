"""What subcommands share, those that other packages add included."""

import argparse
import sys


class Commands:
    """What entry points of the group `stationvoice.commands` receive."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self._parsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(self, name: str, summary: str, handler: str, extra: str | None = None) -> argparse.ArgumentParser:
        """`handler` is `module:function`. It takes the options as keywords, and may return an exit status."""
        parser = self._parsers.add_parser(name, help=summary, description=summary)
        parser.set_defaults(handler=handler, extra=extra)
        return parser

    def __getitem__(self, name: str) -> argparse.ArgumentParser:
        return self._parsers.choices[name]


def add_bundle_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--bundle", metavar="B", help="a path, `lite`, or `standard` (the default)")


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")


def fail(message: str) -> int:
    print(f"stationvoice: {message}", file=sys.stderr)
    return 1
