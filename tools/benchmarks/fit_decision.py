"""Fit a bundle's confidence on the tuning tasks, and print it as a recipe's [decision] table.

So that the weights belong to no one list or hall, every clip is heard as it is, in training noise, and between
silences, against lists of 2 to 10,000 names. Sounds that are no name at all come from the training data.
"""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec.structs import asdict

import tasks
from stationvoice.bundle.format import BUNDLE, Model, locate
from stationvoice.confidence.decision import DecisionSettings
from stationvoice.confidence.features import ConfidenceFeatures
from stationvoice_tools.corpus.audio import read_sounds
from stationvoice_tools.corpus.manifest import read_manifest
from stationvoice_tools.evaluation import calibration
from stationvoice_tools.evaluation.calibration import Case
from stationvoice_tools.evaluation.conditions import Conditions

_NOT_NAMES = 150  # of each kind
_THRESHOLDS = (0.8, 0.85, 0.9, 0.93, 0.95, 0.97)


def gather(model: Model, data: Path) -> Iterator[tuple[str, Case]]:
    random, train_noise = np.random.default_rng(0), data / "noise/train"
    for name in tasks.TUNING:
        task = data / "tasks" / name
        spoken = sorted({text for text, _, _ in tasks.clips(task)})
        usual = sorted({*spoken, *(station.entry.name for station in tasks.stations(task))})
        recognizer = tasks.recognizer(model, tasks.named(usual))
        score = functools.partial(calibration.scores_of, recognizer)
        clean = [(text, score(samples, rate)) for text, samples, rate in tasks.clips(task)]
        noisy = [(text, score(s, rate)) for text, s, rate in tasks.clips(task, Conditions(train_noise, 10))]
        apart = [(text, score(tasks.between_silences(s, rate, random), rate)) for text, s, rate in tasks.clips(task)]
        trials = [(name, usual, clean), (f"{name}, noisy", usual, noisy), (f"{name}, apart", usual, apart)]
        trials.append(("10,000 names", tasks.filled_up(usual, data, 10_000), clean[::2]))
        for size, lists in ((2, 60), (20, 10), (100, 3)):
            for _ in range(lists):
                few = random.choice(spoken, size, replace=False).tolist()
                trials.append((f"{size} names", few, [clip for clip in clean if clip[0] in few]))
        for label, names, scored in trials:
            recognizer = tasks.recognizer(model, tasks.named(names))
            for text, scores in scored:
                yield from ((label, case) for case in calibration.cases_of(recognizer, scores, {text}) if case)

    recognizer = tasks.recognizer(model, tasks.stations(data / "tasks" / tasks.TUNING[1]))
    others = [(noise, 16000) for noise in read_sounds(train_noise, 16000)]
    for manifest in ("speech-commands/train.tsv", "emotiontts/manifest.tsv"):
        utterances = read_manifest(data / "speech" / manifest)
        others += [tasks.CLEAN.clip(utterances[i], 0) for i in random.choice(len(utterances), _NOT_NAMES)]
    for audio in others:
        cases = calibration.cases_of(recognizer, calibration.scores_of(recognizer, *audio), set())
        yield from (("no name", case) for case in cases if case)


def main() -> None:
    parser = tasks.parser(__doc__)
    parser.add_argument("bundle")
    options = parser.parse_args()
    model = BUNDLE.read(locate(options.bundle)).model
    labels, cases = zip(*gather(model, options.data), strict=True)
    start = DecisionSettings(ConfidenceFeatures(), model.decision.temperature)
    settings = calibration.fit(cases, start, stiffness=1.0)
    features, gaps, right, weights = calibration.columns(cases)

    def log_loss(fitted: DecisionSettings, heard: np.ndarray) -> str:
        sure = calibration.confidences(fitted, heard, gaps)
        return f"{np.average(-np.log(np.where(right, sure, 1 - sure) + 1e-6), weights=weights):.4f}"

    def without(index: int, name: str) -> list[str]:
        heard = features * (np.arange(features.shape[1]) != index)
        blind = [case._replace(features=tuple(row)) for case, row in zip(cases, heard, strict=True)]
        return [name, log_loss(calibration.fit(blind, start, stiffness=1.0), heard)]

    rows = [
        ["nothing", log_loss(settings, features)],
        *(without(*f) for f in enumerate(ConfidenceFeatures.__struct_fields__) if f[0]),
    ]
    tasks.print_table(["Left out", "Log loss"], rows)

    sure, hidden = calibration.confidences(settings, features, gaps), weights < 1

    def rates(label: str) -> list[str]:
        own = np.array(labels) == label
        kinds = ((own & ~hidden, right), (own & ~hidden, ~right), (own & hidden, ~right))
        cells = (
            " / ".join(
                f"{100 * ((sure > threshold) & counted)[among].mean():.1f}" for among, counted in kinds if among.any()
            )
            for threshold in _THRESHOLDS
        )
        return [label, *cells]

    tasks.print_table(
        ["Accepted: right / wrong / impostors", *map(str, _THRESHOLDS)], map(rates, dict.fromkeys(labels))
    )
    print(f"\n[decision]\ntemperature = {settings.temperature:.3g}")
    print("weights = {", ", ".join(f"{name} = {weight:.3f}" for name, weight in asdict(settings.weights).items()), "}")


if __name__ == "__main__":
    main()
