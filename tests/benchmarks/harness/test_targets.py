from dataclasses import replace

import pytest

from benchmarks.harness.targets import Figures, Target, targets

MET, MISSED, NOT_RUN = "met", "**missed**", "not run"


def by_size(usual, many):
    return {(bundle, size): value for bundle in ("standard", "lite") for size, value in ((640, usual), (10_000, many))}


# Every figure is exactly at its limit. The fastest of lite's rivals is another one on each task.
AT_THE_LIMITS = Figures(
    task_cpu={
        "standard": [10, 20, 30],
        "lite": [1, 2, 3],
        "Vosk": [30, 60, 90],
        "Kaldi, beam 13": [3, 50, 50],
        "Kaldi, beam 25": [50, 6, 50],
        "PocketSphinx": [50, 50, 9],
        "Whisper-tiny": [0.1, 0.1, 0.1],  # in no target
    },
    list_cpu=by_size(4, 8),
    vocab_seconds=by_size(99, 20),  # only the long list has a target
    serve_megabytes=by_size(180, 180),
    warm_seconds=by_size(1, 1),
    cold_seconds={"standard": 20, "lite": 20},
    command_seconds={"--help": 0.2, "diag status": 0.2},
)


def having(verdict, figures):
    return [row[0] for row in map(Target.row, targets(figures)) if row[-1] == verdict]


def test_figures_at_their_limits_meet_every_target():
    assert len(having(MET, AT_THE_LIMITS)) == len(list(targets(AT_THE_LIMITS))) == 11


@pytest.mark.parametrize(
    ("field", "key", "value", "target"),
    [
        ("task_cpu", "standard", [10, 20.1, 30], "CPU of standard over Vosk's"),
        ("task_cpu", "Vosk", [30, 60, 89], "CPU of standard over Vosk's"),
        ("task_cpu", "lite", [1.01, 2, 3], "CPU of lite over"),
        ("task_cpu", "Kaldi, beam 13", [2.9, 50, 50], "CPU of lite over"),
        ("task_cpu", "Kaldi, beam 25", [50, 5.9, 50], "CPU of lite over"),
        ("task_cpu", "PocketSphinx", [50, 50, 8.9], "CPU of lite over"),
        ("list_cpu", ("standard", 10_000), 8.1, "CPU with 10,000 names"),
        ("list_cpu", ("lite", 640), 3.9, "CPU with 10,000 names"),
        ("vocab_seconds", ("lite", 10_000), 20.1, "`vocab` for 10,000 names"),
        ("serve_megabytes", ("standard", 640), 181, "`serve` memory, 640 names"),
        ("serve_megabytes", ("lite", 10_000), 181, "`serve` memory, 10,000 names"),
        ("warm_seconds", ("lite", 640), 1.01, "`serve` start, 640 names"),
        ("warm_seconds", ("standard", 10_000), 1.01, "`serve` start, 10,000 names"),
        ("cold_seconds", "lite", 20.1, "`serve` start with a cold cache"),
        ("command_seconds", "--help", 0.21, "`stationvoice --help`"),
        ("command_seconds", "diag status", 0.21, "`stationvoice diag status`"),
    ],
)
def test_one_worse_figure_misses_its_own_target_alone(field, key, value, target):
    figures = replace(AT_THE_LIMITS, **{field: getattr(AT_THE_LIMITS, field) | {key: value}})
    (missed,) = having(MISSED, figures)
    assert missed.startswith(target) and len(having(MET, figures)) == 10


@pytest.mark.parametrize(("peer", "bundle"), [("Vosk", "standard"), ("Kaldi", "lite"), ("PocketSphinx", "lite")])
def test_a_comparison_needs_all_of_its_peers(peer, bundle):
    others = {name: cpu for name, cpu in AT_THE_LIMITS.task_cpu.items() if not name.startswith(peer)}
    (not_run,) = having(NOT_RUN, replace(AT_THE_LIMITS, task_cpu=others))
    assert not_run.startswith(f"CPU of {bundle} over")


def test_what_was_not_measured_is_not_met():
    assert {target.verdict for target in targets(Figures(task_cpu={"standard": [1], "lite": [1]}))} == {NOT_RUN}


def test_a_row_shows_the_limit_and_each_figure():
    assert Target("Start", [0.5, 1.234], 1, " s").row() == ["Start", "1 s", "0.5 / 1.23 s", MISSED]
    assert Target("Start", [], 1, " s").row() == ["Start", "1 s", "", NOT_RUN]
