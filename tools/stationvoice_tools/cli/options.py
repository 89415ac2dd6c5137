"""The options of the tools' subcommands. Every command imports this module, so it imports nothing heavy."""

import argparse
import contextlib
from pathlib import Path
from typing import Any

from stationvoice.cli.registry import Commands, add_bundle_option, add_channel_option, add_json_option


def add_commands(commands: Commands) -> None:
    """Register the tools' subcommands. This is the package's `stationvoice.commands` entry point."""

    def add(name: str, summary: str, handler: str) -> argparse.ArgumentParser:
        return commands.add(name, summary, f"stationvoice_tools.{handler}", extra="tools")

    pronounce = add("pronounce", "show how names are said", "cli.pronounce:print_pronunciations")
    pronounce.add_argument("names", metavar="NAME", nargs="+")
    pronounce.add_argument("--phones", action="store_true", help="print phones instead of Hangul")

    vocab = add("vocab", "put another station list into a bundle", "cli.pack:vocab")
    vocab.add_argument("stations", metavar="STATIONS", type=Path)
    add_bundle_option(vocab)
    vocab.add_argument("--lexicon", metavar="FILE", type=Path, help="for a bundle that was trained with a lexicon")
    _add_packing_options(vocab, default_domain="the bundle's own, or else ticketing if its model suits requests")

    lm = add("lm", "write the trigrams of a text or a bundle as ARPA", "cli.lm:lm")
    lm.add_argument("text", metavar="TEXT", type=Path, nargs="?", help="Korean sentences, one on each line")
    add_bundle_option(lm)
    lm.add_argument("--units", metavar="N", type=_positive, default=5500, help="how many to keep (default: 5500)")
    lm.add_argument("-o", "--output", metavar="OUT.arpa", type=Path, required=True)

    check = add("check", "list what is wrong with a corpus, before training", "cli.check:check")
    check.add_argument("corpus", metavar="CORPUS", type=Path, help="a manifest, a corpus's folder, or a recipe")
    summary = "a test corpus, which must share no speaker or recording; may be repeated"
    check.add_argument("--test", dest="tests", metavar="CORPUS", type=Path, action="append", default=[], help=summary)
    check.add_argument("--data", metavar="DIR", type=Path, help="where a recipe's paths start")
    check.add_argument("-o", "--output", metavar="OUT.tsv", type=Path, help="list every problem here")

    train = add("train", "train a model from a recipe; run it again to resume", "cli.train:train_from_file")
    train.add_argument("path", metavar="RECIPE.toml", type=Path)
    train.add_argument("-o", "--output", metavar="DIR", type=Path, required=True)
    train.add_argument("--data", metavar="DIR", type=Path, help="where the recipe's paths start (default: its folder)")
    train.add_argument("--jobs", metavar="N", type=_positive, help="threads (default: one for each core)")
    train.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler, whose workers share these files")

    summary = "train the near-speech detector from a recipe"
    detector = commands.add("train-detector", summary, "stationvoice_tools.cli.train_detector:train", extra="neural")
    detector.add_argument("path", metavar="RECIPE.toml", type=Path)
    detector.add_argument("-o", "--output", metavar="DIR", type=Path, required=True)
    detector.add_argument(
        "--data", metavar="DIR", type=Path, help="where the recipe's paths start (default: its folder)"
    )
    detector.add_argument("--jobs", metavar="N", type=_positive, help="threads (default: one for each core)")

    pack = add("pack", "quantise a trained model and bundle it with a station list", "cli.pack:pack")
    pack.add_argument("folder", metavar="DIR", type=Path)
    pack.add_argument("--vocab", dest="stations", metavar="STATIONS", type=Path, required=True)
    pack.add_argument("--float", dest="keep_floats", action="store_true", help="do not quantise, for comparison")
    _add_packing_options(pack, default_domain="ticketing")

    evaluate = add("evaluate", "score a bundle on a manifest", "cli.evaluate:evaluate")
    evaluate.add_argument("manifest", metavar="TEST.tsv", type=Path)
    add_bundle_option(evaluate)
    add_json_option(evaluate)
    evaluate.add_argument("--noise", metavar="DIR", type=Path, help="mix in these recordings (a folder or one file)")
    evaluate.add_argument("--snr", metavar="DB", type=float, help="the level of --noise (default: 10; live, 15)")
    evaluate.add_argument("--rooms", metavar="DIR", type=Path, help="play the clips through these impulse responses")
    evaluate.add_argument("--rate", metavar="HZ", type=_positive, help="reduce the clips to this sample rate")
    evaluate.add_argument("--report", metavar="OUT.html", type=Path, help="also write a page with tables and plots")
    evaluate.add_argument(
        "--compare", dest="rival", metavar="B", help="a second bundle, beside the first in the report"
    )

    live = evaluate.add_argument_group("live scenes")
    summary = "play the names in a hall with --rooms and --noise, through the service's listening code"
    live.add_argument("--live", action="store_true", help=summary)
    live.add_argument("--scenes", metavar="A,B", help="only these kinds of scene")
    live.add_argument("--count", metavar="N", type=_positive, help="scenes of each kind (default: one for each name)")
    live.add_argument("--bystanders", metavar="TSV", type=Path, help="more talkers, beside the manifest's impostors")
    live.add_argument("--answers", metavar="TSV", type=Path, help="clips of 네 and 아니요, to say before names")
    live.add_argument("--settings", metavar="FILE", type=Path, help="the service's, for its thresholds and pauses")

    drawing: dict[str, Any] = {"action": _Drawing, "default": argparse.SUPPRESS}
    summary = "draw the decision trees; for a training run's folder, also the threshold plots"
    commands["inspect"].add_argument("--draw", dest="page", metavar="OUT.html", type=Path, help=summary, **drawing)
    commands["inspect"].add_argument("--phone", help="draw only this one, such as ㄱ or g", **drawing)

    record = add("record", "prompt a speaker through part of a station list", "cli.record:record")
    record.add_argument("stations", metavar="STATIONS", type=Path)
    record.add_argument("-o", "--output", metavar="DIR", type=Path, required=True, help="one folder for all speakers")
    record.add_argument("--speaker", metavar="NAME", required=True)
    record.add_argument(
        "--count", metavar="N", type=_positive, default=120, help="takes by this speaker (default: 120)"
    )
    record.add_argument("--device", metavar="NAME", help="any part of the microphone's name")
    record.add_argument("--audio", metavar="F", type=Path, nargs="+", help="play files as the microphone, one a take")
    add_channel_option(record)
    add_bundle_option(record)
    _add_selection_options(record)

    adapt = add("adapt", "tune a bundle to a site's recordings", "cli.adapt:adapt")
    adapt.add_argument("manifest", metavar="SITE.tsv", type=Path)
    add_bundle_option(adapt)
    adapt.add_argument("-o", "--output", metavar="OUT.svb", type=Path, required=True)
    adapt.add_argument("--licence", metavar="TEXT", default="not stated", help="that of the recordings")
    adapt.add_argument("--jobs", metavar="N", type=_positive, help="threads (default: one for each core)")

    calibrate = add("calibrate", "refit a bundle's confidence on a site's recordings", "cli.calibrate:calibrate")
    calibrate.add_argument("manifest", metavar="SITE.tsv", type=Path)
    add_bundle_option(calibrate)
    calibrate.add_argument("-o", "--output", metavar="OUT.svb", type=Path, required=True)
    calibrate.add_argument(
        "--wrong-rate", metavar="SHARE", type=_share, default=0.01, help="wrong tickets to allow (default: 1%%)"
    )


def _add_packing_options(parser: argparse.ArgumentParser, default_domain: str) -> None:
    parser.add_argument("-o", "--output", metavar="OUT.svb", type=Path, required=True)
    parser.add_argument(
        "--no-commands", dest="commands", action="store_false", help="leave out 취소, 처음으로, 네 and 아니요"
    )
    parser.add_argument("--derive-codes", action="store_true", help="ignore the list's codes; derive them from names")
    _add_selection_options(parser)
    parser.add_argument("--all-notes", action="store_true", help="print every note, not the first few of each kind")
    summary = f"templates of whole requests: a file, or `ticketing` for the shipped ones (default: {default_domain})"
    parser.add_argument("--domain", metavar="D", help=summary)
    parser.add_argument("--lm", dest="arpa", metavar="FILE", type=Path, help="an ARPA model in place of the domain's")
    parser.add_argument("--no-domain", action="store_true", help="single names only, for a smaller bundle")


def _add_selection_options(parser: argparse.ArgumentParser) -> None:
    for flag, name, form, summary in (
        ("--column", "columns", "COLUMN=HEADING", "which heading is which column, such as name=역사명"),
        ("--where", "where", "HEADING=VALUE", "keep only these rows"),
    ):
        parser.add_argument(flag, dest=name, metavar=form, type=_pair, action="append", default=[], help=summary)
    parser.add_argument("--sheet", metavar="NAME", help="of a workbook")


class _Drawing(argparse.Action):
    """Stores an option of `inspect`, and switches that command to the tools' handler."""

    def __call__(self, _parser: object, namespace: argparse.Namespace, values: object, _option: object = None) -> None:
        vars(namespace).update({self.dest: values, "handler": "stationvoice_tools.cli.draw:draw", "extra": "tools"})


def _pair(text: str) -> tuple[str, str]:
    left, equals, right = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"'{text}' has no '='")
    return left.strip(), right.strip()


def _share(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < (share := float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)) < 0.25:
            return share
    raise argparse.ArgumentTypeError(f"'{text}' is not a share above 0 and under 25%, such as 0.005 or 0.5%")


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)
