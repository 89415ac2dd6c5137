"""Reading a manifest's clips for a command, with a progress bar."""

import sys
from collections.abc import Iterator, Sequence

import numpy as np
import rich.console
import rich.progress

from stationvoice.cli.registry import fail
from stationvoice.errors import AudioError
from stationvoice_tools.corpus.manifest import Utterance
from stationvoice_tools.evaluation.conditions import Conditions


def read_clips(
    utterances: Sequence[Utterance], conditions: Conditions, unreadable: list[str]
) -> Iterator[tuple[Utterance, np.ndarray, int]]:
    """Yield each utterance with its samples and rate. An unreadable one is reported, and added to `unreadable`."""
    console = rich.console.Console(stderr=True)
    tracked = rich.progress.track(utterances, "", console=console, transient=True, disable=not sys.stderr.isatty())
    for number, utterance in enumerate(tracked):
        try:
            yield utterance, *conditions.clip(utterance, number)
        except AudioError as error:
            unreadable.append(f"{utterance.source}: {error}")
            fail(unreadable[-1])
