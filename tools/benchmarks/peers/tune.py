"""PocketSphinx's and Whisper's settings on the tuning tasks."""

import itertools

from benchmarks.harness import tasks
from benchmarks.harness.measuring import System, accuracy, cpu, whole_tasks
from benchmarks.peers import sphinx, systems, whisper

_SPHINX = [
    *(sphinx.Search(beam, False, 4, 1) for beam in (1e-24, 1e-30, 1e-36, 1e-48, 1e-80)),
    sphinx.Search(1e-48, True, 4, 1),
    *(sphinx.Search(1e-36, False, topn, ds) for topn, ds in ((2, 1), (4, 2), (2, 2))),
]
_WHISPER = [
    *(whisper.Search(seconds, 8, 0.5) for seconds in (6, 10, 30)),
    *(whisper.Search(10, passes, 0.5) for passes in (4, 16)),
    *(whisper.Search(10, 8, lead) for lead in (0, 0.25, 1)),
]
_WHISPER_EVERY = 4


def main() -> None:
    parser = tasks.parser(__doc__)
    parser.add_argument("--pocketsphinx", action="store_true")
    parser.add_argument("--whisper", metavar="MODEL")
    options = parser.parse_args()
    tried: list[System] = []
    with tasks.isolated() as scratch:
        if options.pocketsphinx:
            tried += [systems.sphinx_system(scratch, s)._replace(name=f"PocketSphinx, {s}") for s in _SPHINX]
        if options.whisper:
            tried += [
                systems.whisper_system(options.whisper, scratch, s)._replace(name=f"Whisper, {s}", every=_WHISPER_EVERY)
                for s in _WHISPER
            ]
        heard = whole_tasks(tried, [options.data / "tasks" / name for name in tasks.TUNING])
    pooled = {name: list(itertools.chain(*by_task)) for name, by_task in heard.items()}
    rows = ([name, tasks.percent(accuracy(own), interval=True), f"{cpu(own):.1f}"] for name, own in pooled.items())
    tasks.print_table(["Setting", "Right", "CPU, ms/s"], rows)


if __name__ == "__main__":
    main()
