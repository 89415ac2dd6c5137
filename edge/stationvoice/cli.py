"""The command line. A command's code is imported only when it runs, so `--help` is quick."""

import argparse
import importlib
import importlib.metadata
import io
import os
import sys
from collections.abc import Sequence

from stationvoice.errors import StationVoiceError


class Commands:
    """What entry points of the group `stationvoice.commands` receive."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self._parsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(self, name: str, summary: str, handler: str, extra: str | None = None) -> argparse.ArgumentParser:
        """`handler` is `module:function`. It takes the options as keywords, and may return an exit status."""
        parser = self._parsers.add_parser(name, help=summary, description=summary)
        parser.set_defaults(handler=handler, extra=extra)
        return parser


def add_bundle_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--bundle", metavar="B", help="a bundle's path, or `lite` (default: the shipped default)")


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    options = vars(_parser().parse_args(arguments))
    module, function = options.pop("handler").split(":")
    extra = options.pop("extra")
    try:
        return getattr(importlib.import_module(module), function)(**options) or 0
    except ModuleNotFoundError as error:
        if extra is None:
            raise
        return fail(f"this command needs {error.name}: install stationvoice with its [{extra}] extra")
    except StationVoiceError as error:
        return fail(str(error))
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        return 130


def fail(message: str) -> int:
    print(f"stationvoice: {message}", file=sys.stderr)
    return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("stationvoice", description="Offline recognition of Korean station names.")
    parser.add_argument("--version", action="version", version=importlib.metadata.version("stationvoice"))
    commands = Commands(parser)

    recognize = commands.add(
        "recognize", "recognise audio files, one utterance each", "stationvoice.commands:recognize"
    )
    recognize.add_argument("files", metavar="FILE", nargs="+")
    add_bundle_option(recognize)
    add_json_option(recognize)

    listen = commands.add("listen", "recognise what the microphone hears", "stationvoice.commands:listen")
    listen.add_argument("--device", metavar="NAME", help="any part of the input's name (default: the system's)")
    listen.add_argument("--once", action="store_true", help="stop after one utterance")
    add_bundle_option(listen)
    add_json_option(listen)

    inspect = commands.add("inspect", "check a bundle and describe it", "stationvoice.commands:inspect")
    inspect.add_argument("bundle", metavar="B", nargs="?", help="a path, or `lite` (default: the shipped default)")
    inspect.add_argument("--names", action="store_true", help="list the vocabulary instead")
    add_json_option(inspect)

    for entry_point in importlib.metadata.entry_points(group="stationvoice.commands"):
        entry_point.load()(commands)
    return parser
