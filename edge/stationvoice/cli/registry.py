"""What subcommands share, those that other packages add included."""

import argparse
import sys


class Commands:
    """The subcommands. Each entry point of the group `stationvoice.commands` receives this, and adds its own."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self._parsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(self, name: str, summary: str, handler: str, extra: str | None = None) -> argparse.ArgumentParser:
        """Add a subcommand. `handler` is `module:function`, takes the options as keywords, and may return a status."""
        parser = self._parsers.add_parser(name, help=summary, description=summary)
        parser.set_defaults(handler=handler, extra=extra)
        return parser

    def __getitem__(self, name: str) -> argparse.ArgumentParser:
        return self._parsers.choices[name]


def add_bundle_option(parser: argparse.ArgumentParser) -> None:
    """Add `--bundle`."""
    parser.add_argument("--bundle", metavar="B", help="a path, `lite`, or `standard` (the default)")


def add_channel_option(parser: argparse.ArgumentParser) -> None:
    """Add `--channel`."""

    def number(text: str) -> int:
        if not text.isdecimal() or len(text) > 2:
            raise argparse.ArgumentTypeError(f"'{text}' is not a channel's number, counted from 0")
        return int(text)

    summary = "the one to hear, counted from 0 (default: the first that carries sound)"
    parser.add_argument("--channel", metavar="N", type=number, help=summary)


def add_json_option(parser: argparse.ArgumentParser) -> None:
    """Add `--json`."""
    parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")


def fail(message: str) -> int:
    """Print an error, and give the exit status for it."""
    print(f"stationvoice: {message}", file=sys.stderr)
    return 1
