import csv
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import hypothesis
import numpy as np
import pytest
import soundfile

from stationvoice import Recognizer
from stationvoice.cli.main import main
from tests import voices

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "edge/stationvoice/samples/synthetic-station.flac"
NAMES = [
    "서울",
    "부산",
    "대전",
    "동대구",
    "광주",
    "광주송정",
    "목포",
    "천안",
    "강릉",
    "여수",
    "평택",
    "김천",
    "익산",
    "판교",
]
OTHER_WORDS = [
    "취소",
    "처음으로",
    "네",
    "아니요",
    "어",
    "부산역",
    "대전까지요",
    "서울이요",
    "마석",
    "조치원",
    "구미",
    "안동",
]
SMALL_RECIPE = """
[[corpus]]
manifest = "train.tsv"
licence = "synthetic"
[augment]
copies = 3
[trees]
threshold = 150
min_frames = 20
[model]
gaussians = 600
dimensions = 24
"""

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis.settings.register_profile("long", deadline=None, max_examples=5000, database=None)
hypothesis.settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def need(available, what):
    """Skip where something is missing, except in CI, where everything must run."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def write_table(path, header, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t").writerows([header, *rows])
    return path


def command_line(*arguments):
    return [sys.executable, "-m", "stationvoice", *map(str, arguments)]


def run_process(*arguments, **options):
    return subprocess.run(command_line(*arguments), capture_output=True, encoding="utf-8", check=False, **options)


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Settings, keys, updates and logs go here, and never to the real ones."""
    folder = tmp_path_factory.mktemp("home")
    for place in ("CONFIG", "DATA", "STATE"):
        monkeypatch.setenv(f"XDG_{place}_HOME", str(folder / place.lower()))
    return folder


@pytest.fixture
def run(capsys):
    def command(*arguments):
        capsys.readouterr()
        return Ran(main([str(argument) for argument in arguments]), *capsys.readouterr())

    return command


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("STATIONVOICE_SHARED", ROOT.parent / "shared"))
    need((folder / "data").is_dir(), "the speech and reference data, beside the checkout or at $STATIONVOICE_SHARED")
    return folder


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Synthetic sentences by twelve voices, a recipe, a station list, and test words by three other voices."""
    folder, random, rows = tmp_path_factory.mktemp("corpus"), np.random.default_rng(0), []
    for speaker in range(12):
        for number, words in enumerate(np.array_split(random.permutation(NAMES + OTHER_WORDS), 8)):
            rows.append((f"{speaker}-{number}.wav", speaker, " ".join(words)))
    tests = [(f"test-{speaker}-{i}.wav", speaker, name) for speaker in (50, 51, 52) for i, name in enumerate(NAMES)]
    for seed, (file, speaker, text) in enumerate(rows + tests):
        soundfile.write(folder / file, voices.say(text, voices.Voice.numbered(speaker), seed), voices.RATE)
    write_table(folder / "train.tsv", ("path", "speaker", "text"), rows)
    write_table(folder / "test.tsv", ("path", "speaker", "text"), tests)
    write_table(folder / "stations.tsv", ("code", "name"), [(f"{i:04}", name) for i, name in enumerate(NAMES)])
    (folder / "recipe.toml").write_text(SMALL_RECIPE)
    return folder


@pytest.fixture(scope="session")
def small_model(corpus):
    """Runs under emulation share one, at $STATIONVOICE_SMALL_MODEL, since training would take them minutes."""
    folder = Path(os.environ.get("STATIONVOICE_SMALL_MODEL", corpus / "model"))
    if not folder.exists():
        assert main(["train", str(corpus / "recipe.toml"), "-o", str(folder)]) == 0
    return folder


@pytest.fixture(scope="session")
def small_bundle(corpus, small_model):
    assert main(["pack", str(small_model), "--vocab", str(corpus / "stations.tsv"), "-o", str(corpus / "b.svb")]) == 0
    return corpus / "b.svb"


@pytest.fixture(scope="session")
def small(small_bundle):
    return Recognizer.load(small_bundle)


@pytest.fixture(scope="session")
def say():
    """In a voice that training never heard."""
    return lambda text, seed=0: voices.say(text, voices.Voice.numbered(51), seed)
