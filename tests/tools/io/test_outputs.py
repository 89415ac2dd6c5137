"""A slip in `-o` must not cost the user an input."""

import shutil

import pytest


@pytest.mark.parametrize(
    "command",
    [
        "vocab stations.tsv --bundle b.svb -o stations.tsv",
        "vocab stations.tsv --bundle b.svb --domain recipe.toml -o recipe.toml",
        "pack model --vocab stations.tsv -o stations.tsv",
        "pack model --vocab stations.tsv -o model/model.svm",
        "calibrate test.tsv --bundle b.svb -o test.tsv",
        "calibrate test.tsv --bundle b.svb -o test-50-0.wav",
        "adapt test.tsv --bundle b.svb -o test.tsv",
        "lm --bundle b.svb -o b.svb",
    ],
)
def test_no_input_is_overwritten(command, run, corpus, small_model, small_bundle, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(corpus, tmp_path / "copy", ignore=shutil.ignore_patterns("checkpoints")))
    if not (tmp_path / "copy/model").exists():  # it was trained elsewhere
        shutil.copytree(small_model, "model", ignore=shutil.ignore_patterns("checkpoints"))
    name = command.split()[-1]
    before = (tmp_path / "copy" / name).read_bytes()
    status, _, err = run(*command.split())
    assert status == 1 and f"{name} is an input" in err
    assert (tmp_path / "copy" / name).read_bytes() == before
