import os
import re
import subprocess
import sys

from tests.conftest import ROOT

SHORT_FORM = ["--every", "15", "--tasks", "talk-words", "--names", "640", "--no-cold"]


def tables_of(markdown):
    """For each heading, a dict for each row."""
    tables = {}
    for section in markdown.split("\n### ")[1:]:
        title, _, *lines = section.strip().splitlines()
        header, rule, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
        assert rule == ["---"] * len(header)
        tables[title] = [dict(zip(header, row, strict=True)) for row in rows]
    return tables


def first_number(cell):
    return float(re.match(r"[\d.]+", cell)[0])


def test_the_short_form_of_the_benchmark_prints_every_table(shared):
    command = [sys.executable, "-m", "benchmarks.side_by_side", shared / "data", *SHORT_FORM]
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tools")}
    done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stderr
    whole, short, long, by_command, serial, targets = tables_of(done.stdout).values()

    right = {row["System"]: first_number(row["talk-words (49)"]) for row in whole}
    assert list(right) == ["standard", "lite", "standard, with commands", "lite, with commands"]
    assert right["standard"] >= 90 and right["lite"] >= 70

    for table in (short, long, by_command, serial):
        assert [[*row.values()][:2] for row in table] == [["standard", "640"], ["lite", "640"]]
        assert all(all(row.values()) for row in table)
    assert first_number(short[0]["Right"]) == first_number(long[0]["Right"]) == 100
    assert by_command[0]["Right"] == "2 of 2 / 2 of 2"
    assert first_number(serial[0]["Right"]) >= 1

    # Verdicts depend on this machine's load, so harness/test_targets.py tests them on constructed figures.
    assert len(targets) == 11
    assert [row["Target"] for row in targets if row["Measured"] and first_number(row["Measured"]) > 0] == [
        "`serve` memory, 640 names, standard / lite",
        "`serve` start, 640 names, standard / lite",
        "`stationvoice --help`",
        "`stationvoice diag status`",
    ]
