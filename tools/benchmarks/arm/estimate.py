"""An estimate of a board's load. Emulation gives no timings, so this is no measurement: `stationvoice bench` is."""

import cProfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.arm.emulator import Board
from benchmarks.arm.inner_loops import Listing, hot_loops
from stationvoice import Recognizer
from stationvoice.acoustic.transformer import STRIDE, TransformerScorer
from stationvoice.audio.files import read_audio
from stationvoice.bundle.format import SHIPPED
from stationvoice.kernels.simd import WIDTH
from stationvoice_bridge.protocol.messages import MAX_SPEECH_SECONDS

HEADER = ("Board", "Bundle", "Work a cycle", "Inner loop", "The rest", "Together")

_MODELS = {"cortex-a76": "neoverse-n1"}  # the same core; under its own name, llvm-mca takes it for an A57
_ASSUMED_SLOWDOWN = {"cortex-a53": 25, "cortex-a72": 10, "cortex-a76": 4}  # of the rest, against a recent server
_ROWS = 4  # of the dense layers' blocks on ARM, at most


def rows(listings: dict[Board, Listing], files: Sequence[Path], mca: str) -> Iterator[list[str]]:
    """Each board's load in ms for each second of audio: the inner loop by llvm-mca, the rest timed here and scaled."""
    loads = {bundle: _load(Recognizer.load(bundle), files) for bundle in SHIPPED}
    for board, listing in listings.items():
        for bundle, (loop, work, rest_here) in loads.items():
            rate = listing.work_per_cycle(loop, mca, _MODELS.get(board.core, board.core))
            inner, rest = work / rate / board.gigahertz / 1e6, 1000 * rest_here * _ASSUMED_SLOWDOWN[board.core]
            figures = (f"{ms:.0f}" for ms in (inner, rest, inner + rest))
            yield [f"{board.name}, {board.gigahertz} GHz", f"`{bundle}`", f"{rate:.1f}", *figures]


def _load(recognizer: Recognizer, files: Sequence[Path]) -> tuple[str, float, float]:
    """The name of the scorer's inner loop; and, for each second of audio, its work and the CPU seconds outside it."""
    clips, scorer = [read_audio(file, MAX_SPEECH_SECONDS) for file in files], recognizer.bundle.model.scorer
    frames = [len(recognizer.energies(*clip)) for clip in clips]
    if isinstance(scorer, TransformerScorer):
        loop, block = "dense", STRIDE * _ROWS
        each_frame = (sum(layer.weights.size for layer in scorer.layers) + scorer.first.weights.size) / STRIDE
    else:
        loop, block, each_frame = "mixtures", WIDTH, scorer.mixtures.mean_codes.size
    kernel = hot_loops(has_dot_product=False)[loop].kernel.__name__

    def run() -> None:
        for clip in clips:
            recognizer.recognize(*clip)

    (profile := cProfile.Profile(time.thread_time)).runcall(run)
    inside = sum(entry.inlinetime for entry in profile.getstats() if getattr(entry.code, "co_name", "") == kernel)
    started = time.thread_time()
    run()
    spent, seconds = time.thread_time() - started, sum(len(samples) / rate for samples, rate in clips)
    return loop, each_frame * sum(count + -count % block for count in frames) / seconds, (spent - inside) / seconds
