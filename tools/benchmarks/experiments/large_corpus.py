"""Time and peak memory of GMM training, from audio to LDA+MLLT triphones, as the corpus grows.

A larger corpus is the recipe's own, listed several times over; every listing is read and aligned anew.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.harness import tasks
from stationvoice_tools.corpus.layouts import read_corpus
from stationvoice_tools.io.tables import write_table
from stationvoice_tools.training.recipe import read_recipe
from stationvoice_tools.training.trained import read_trained

_RECIPE = """
corpus = [{{ manifest = "corpus.tsv" }}]
augment.copies = 1
trees.threshold = {}
model.discriminative_passes = 0
"""


def main() -> None:
    parser = tasks.parser(__doc__)
    parser.add_argument("recipe", type=Path)
    parser.add_argument("folder", type=Path, help="emptied of its runs afterwards")
    parser.add_argument("--times", type=int, nargs="+", default=[1, 9])
    options = parser.parse_args()
    utterances = [u for c in read_recipe(options.recipe, options.data).corpus for u in read_corpus(Path(c.manifest))]

    def row(times: int) -> list[str]:
        (run := options.folder / f"times-{times}").mkdir(parents=True)
        rows = ((u.path.resolve(), f"{u.speaker}-{copy}", u.text) for copy in range(times) for u in utterances)
        write_table(run / "corpus.tsv", ("path", "speaker", "text"), rows)
        (run / "recipe.toml").write_text(_RECIPE.format(800 * times))
        command = [sys.executable, "-m", "stationvoice", "train", run / "recipe.toml", "-o", run]
        started = time.monotonic()
        with subprocess.Popen([*map(str, command), "--jobs", "1"]) as process:
            usage = os.wait4(process.pid, 0)[2]
        hours, disk = read_trained(run).model.provenance.sources[0].hours, sum(f.stat().st_size for f in run.rglob("*"))
        shutil.rmtree(run)
        figures = usage.ru_utime + usage.ru_stime, time.monotonic() - started
        return [
            f"{hours:.1f}",
            *(f"{value:.0f} s" for value in figures),
            f"{usage.ru_maxrss / 1024:.0f} MB",
            f"{disk / 1e9:.1f} GB",
        ]

    tasks.print_table(["Hours", "CPU", "Elapsed, on one core", "Peak memory", "Checkpoints"], map(row, options.times))


if __name__ == "__main__":
    main()
