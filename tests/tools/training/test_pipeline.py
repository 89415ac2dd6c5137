"""Train, pack and recognise, on synthetic speech that the tests make and on real speech."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from importlib.util import find_spec

import pytest

from benchmarks.harness.rig import eventually
from tests.conftest import SMALL_RECIPE, command_line, need, write_table


def accuracy(run, model, stations, manifest, *options):
    assert run("pack", model, "--vocab", stations, "-o", model / "b.svb", *options).status == 0
    return json.loads(run("evaluate", manifest, "--bundle", model / "b.svb", "--json").out)["accuracy"]["rate"]


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


@pytest.mark.parametrize("options", [(), ("--float",)])
def test_new_voices_are_recognised(run, corpus, small_model, options):
    assert accuracy(run, small_model, corpus / "stations.tsv", corpus / "test.tsv", *options) >= 0.95


def test_deltas_at_8_khz_with_refitted_thresholds(run, corpus, tmp_path):
    recipe = SMALL_RECIPE.replace("[trees]", '[trees]\nthresholds = "refit"')
    (tmp_path / "r.toml").write_text(recipe + 'transform = "deltas"\n[features]\nrate = 8000\nbands = 23\ncepstra = 13')
    assert run("train", tmp_path / "r.toml", "--data", corpus, "-o", tmp_path).status == 0
    assert accuracy(run, tmp_path, corpus / "stations.tsv", corpus / "test.tsv") >= 0.9
    assert "39 dimensions" in run("inspect", tmp_path / "b.svb").out
    assert len({row["threshold"] for row in rows(tmp_path / "thresholds.tsv")}) > 2


@pytest.mark.parametrize(
    ("setting", "shown"), [('[features]\nkind = "plp"', "Gaussians"), ("codebooks = true", "shared Gaussians")]
)
def test_plp_and_shared_codebooks(run, corpus, small_model, tmp_path, setting, shown):
    shutil.copytree(small_model / "checkpoints", tmp_path / "checkpoints")
    (tmp_path / "r.toml").write_text(f"{SMALL_RECIPE}discriminative_passes = 0\n{setting}")
    assert run("train", tmp_path / "r.toml", "--data", corpus, "-o", tmp_path).status == 0
    assert accuracy(run, tmp_path, corpus / "stations.tsv", corpus / "test.tsv") >= 0.9
    assert shown in run("inspect", tmp_path / "b.svb").out


def test_a_killed_run_resumes_to_the_same_model_on_any_number_of_cores(run, corpus, small_model, tmp_path):
    arguments = ("train", corpus / "recipe.toml", "-o", tmp_path)
    with subprocess.Popen(command_line(*arguments, "--jobs", 1), stderr=subprocess.DEVNULL) as process:
        while not (done := list(tmp_path.glob("checkpoints/mixtures-*.npz"))):
            assert process.poll() is None
            time.sleep(0.005)
        second = run(*arguments)
        process.kill()
    assert "another training run" in second.err
    assert not (tmp_path / "model.svm").exists()
    stamp = done[0].stat().st_mtime_ns
    next(tmp_path.glob("checkpoints/segments-*.npz")).write_bytes(b"PK\x03\x04 damaged")
    assert run(*arguments).status == 0
    assert done[0].stat().st_mtime_ns == stamp
    assert (tmp_path / "model.svm").read_bytes() == (small_model / "model.svm").read_bytes()


def test_bad_utterances_are_reported_and_left_out(run, corpus, tmp_path):
    folder = shutil.copytree(corpus, tmp_path / "c", ignore=shutil.ignore_patterns("model"))
    with (folder / "train.tsv").open("a", encoding="utf-8") as manifest:
        manifest.write("gone.wav\t1\t서울\nrecipe.toml\t1\t서울\n0-0.wav\t1\t釜山\n")
        manifest.write(f"test-50-0.wav\t1\t{'부산 ' * 20}\n0-1.wav\t1\t이키이키이키이키이키\n")
    status, _, err = run("train", folder / "recipe.toml", "-o", folder / "out")
    assert (status, "skipped 5" in err) == (0, True)
    causes = {int(row["row"].split()[-1]): row["why"] for row in rows(folder / "out/skipped.tsv")}
    for row, cause in enumerate(
        ["No such file", "not audio", "釜", "too short for the text", "does not fit"], start=98
    ):
        assert cause in causes[row]


ENGLISH = {
    "yes": "Y EH S", "no": "N OW", "up": "AH P", "down": "D AW N", "left": "L EH F T", "right": "R AY T",
    "on": "AA N", "off": "AO F", "stop": "S T AA P", "go": "G OW",
}  # fmt: skip


def test_real_english_with_a_lexicon(run, shared, tmp_path):
    (tmp_path / "en.dic").write_text("".join(f"{word} {phones}\n" for word, phones in ENGLISH.items()))
    folder = shared / "data/speech/speech-commands"
    recipe = SMALL_RECIPE.replace("train.tsv", str(folder / "train.tsv")).replace("copies = 3", "copies = 2")
    (tmp_path / "r.toml").write_text('lexicon = "en.dic"\n' + recipe)
    assert run("train", tmp_path / "r.toml", "-o", tmp_path).status == 0
    assert "'marvin' is not in the lexicon" in (tmp_path / "skipped.tsv").read_text()
    words = write_table(tmp_path / "words.tsv", ["name"], [[word] for word in ENGLISH])
    assert accuracy(run, tmp_path, words, folder / "test.tsv") >= 0.88

    write_table(words, ["name", "pronunciation"], [["go", ""], ["nope", "N OW P"]])
    arguments = ("vocab", words, "--bundle", tmp_path / "b.svb", "-o", tmp_path / "c.svb")
    assert "row 2: go: 'go' is not in the lexicon" in run(*arguments).err
    assert "2 stations" in run(*arguments, "--lexicon", tmp_path / "en.dic").out


def test_dask_workers_give_the_same_model_even_if_one_dies(run, corpus, small_model, tmp_path):
    need(find_spec("distributed"), "the [cluster] extra")
    import distributed

    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny"]
        command += ["--nthreads", "1", "--host", "127.0.0.1", "--no-dashboard"]
        workers = [subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            cluster.wait_for_workers(2)
            arguments = ("train", corpus / "recipe.toml", "-o", tmp_path, "--scheduler", cluster.scheduler_address)
            with subprocess.Popen(command_line(*arguments), stderr=subprocess.DEVNULL) as training:
                eventually(lambda: list(tmp_path.glob("checkpoints/monophones-*")), seconds=120)
                busy = eventually(lambda: [w for w in list(cluster.scheduler.workers.values()) if w.processing])
                os.kill(busy[0].pid, signal.SIGKILL)
            assert training.returncode == 0 and len(cluster.scheduler.workers) == 1
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert (tmp_path / "model.svm").read_bytes() == (small_model / "model.svm").read_bytes()
