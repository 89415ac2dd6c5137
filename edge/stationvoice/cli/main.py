"""The command line. A command's code is imported only when it runs, so `--help` is quick."""

import argparse
import importlib
import importlib.metadata
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from stationvoice.cli.registry import Commands, add_bundle_option, add_channel_option, add_json_option, fail
from stationvoice.errors import StationVoiceError
from stationvoice_bridge.cli.options import add_bench_options, add_diag_options
from stationvoice_bridge.errors import BridgeError

_SENTENCE_HELP = "a whole request instead of one name"


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one subcommand, and give its exit status. Faults in the input are printed without a traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    options = vars(_parser().parse_args(arguments))
    module, function = options.pop("handler").split(":")
    if (extra := options.pop("extra")) is None:  # the runtime has no use for the threads that numpy would start
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        return getattr(importlib.import_module(module), function)(**options) or 0
    except ModuleNotFoundError as error:
        if extra is None:
            raise
        return fail(f"this command needs {error.name}: install stationvoice with its [{extra}] extra")
    except (StationVoiceError, BridgeError) as error:
        return fail(str(error))
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("stationvoice", description="Offline recognition of Korean station names.")
    parser.add_argument("--version", action="version", version=importlib.metadata.version("stationvoice"))
    commands = Commands(parser)

    recognize = commands.add(
        "recognize", "recognise audio files, one utterance each", "stationvoice.cli.recognize:recognize"
    )
    recognize.add_argument("files", metavar="FILE", nargs="+")
    recognize.add_argument("--sentence", action="store_true", help=_SENTENCE_HELP)
    add_channel_option(recognize)
    add_bundle_option(recognize)
    add_json_option(recognize)

    listen = commands.add("listen", "recognise what the microphone hears", "stationvoice.cli.recognize:listen")
    listen.add_argument("--device", metavar="NAME", help="any part of the input's name (default: the system's)")
    listen.add_argument("--once", action="store_true", help="stop after one utterance")
    listen.add_argument("--sentence", action="store_true", help=_SENTENCE_HELP)
    add_channel_option(listen)
    add_bundle_option(listen)
    add_json_option(listen)

    summary = "turn a request, typed or misrecognised, into slots"
    understand = commands.add("understand", summary, "stationvoice.cli.recognize:understand")
    understand.add_argument("words", metavar="TEXT", nargs="+")
    add_bundle_option(understand)
    add_json_option(understand)

    inspect = commands.add("inspect", "check a bundle and describe it", "stationvoice.cli.inspect:inspect")
    inspect.add_argument("bundle", metavar="B", nargs="?", help="a path, `lite`, or `standard` (the default)")
    inspect.add_argument("--names", action="store_true", help="list the vocabulary instead")
    add_json_option(inspect)

    bench = commands.add("bench", "time recognition on this machine", "stationvoice.cli.bench:bench")
    bench.add_argument("files", metavar="FILE", type=Path, nargs="*", help="utterances (default: synthetic samples)")
    add_bench_options(bench)
    add_bundle_option(bench)
    add_json_option(bench)

    _add_service_commands(commands)
    for entry_point in importlib.metadata.entry_points(group="stationvoice.commands"):
        entry_point.load()(commands)
    return parser


def _add_service_commands(commands: Commands) -> None:
    serve = commands.add("serve", "run the kiosk service", "stationvoice.cli.serve:serve")
    serve.add_argument("--port", help="the controller's port: a device, or a pyserial URL")
    serve.add_argument("--service-port", metavar="PORT", help="a second port, for diagnostics")
    serve.add_argument("--baud", metavar="N", type=int, help="for both ports")
    serve.add_argument("--device", dest="microphone", metavar="NAME", help="any part of the microphone's name")
    add_channel_option(serve)
    serve.add_argument("--audio", metavar="F", type=Path, nargs="+", help="play files as the microphone, one a listen")
    serve.add_argument("--key", metavar="FILE", type=Path, help="the service key (default: where `key` writes it)")

    summary = "check a bundle and make it the service's, keeping the last one"
    install = commands.add("install", summary, "stationvoice.cli.serve:install")
    install.add_argument("file", metavar="NEW.svb", type=Path, nargs="?")
    install.add_argument("--rollback", dest="roll_back", action="store_true", help="go back to the bundle before")
    for parser in (serve, install):
        parser.add_argument("--bundle", metavar="B", help="what the service starts from: a path, `lite`, or `standard`")
        parser.add_argument("--settings", dest="settings_path", metavar="FILE", type=Path, help="a TOML file")

    key = commands.add("key", "create or rotate the service key", "stationvoice_bridge.cli.key:make_key")
    key.add_argument("path", metavar="FILE", type=Path, nargs="?", help="default: where `serve` and `diag` look")
    key.add_argument("--rotate", action="store_true", help="replace the key that is there")

    add_diag_options(commands.add("diag", "look at or update a board over serial", "stationvoice_bridge.cli.diag:diag"))

    demo = commands.add("demo", "a ticket machine in the terminal, with no hardware", "stationvoice.cli.demo:demo")
    choice = demo.add_mutually_exclusive_group()
    choice.add_argument("--microphone", action="store_true", help="speak yourself")
    choice.add_argument("--port", help="drive a real board instead")
