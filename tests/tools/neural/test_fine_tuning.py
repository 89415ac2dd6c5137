import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.harness.rig import eventually
from tests.conftest import SMALL_RECIPE, command_line, need, write_table

RECIPE = SMALL_RECIPE + '[neural]\nencoder = "{}"\nlearning_rate = 3e-3\n[neural.augment]\ncopies = {}\n'


def reuse_checkpoints(small_model, output):
    """The steps before the network are those of the small model, so they need not be run again."""
    if (small_model / "checkpoints").exists():
        shutil.copytree(small_model / "checkpoints", output / "checkpoints")


def running_in_group(group):
    """The processes of a process group, zombies aside."""
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, own_group, *_ = path.read_text().rpartition(")")[2].split()
            if int(own_group) == group and state != "Z":
                found.append(path.parent.name)
    return found


def packed_accuracy(run, corpus, trained):
    assert run("pack", trained, "--vocab", corpus / "stations.tsv", "-o", trained / "n.svb").status == 0
    report = json.loads(run("evaluate", corpus / "test.tsv", "--bundle", trained / "n.svb", "--json").out)
    return report["accuracy"]["rate"]


def test_a_killed_training_leaves_no_process_and_resumes_to_the_same_network(
    run, corpus, small_model, folder, tmp_path
):
    need(Path("/proc/self/stat").exists(), "Linux's /proc")
    (tmp_path / "r.toml").write_text(RECIPE.format(folder, 5))
    arguments = ("train", tmp_path / "r.toml", "--data", corpus, "-o")
    for output in ("a", "b"):
        reuse_checkpoints(small_model, tmp_path / output)
    # With three jobs a worker process augments, and with two the threads do.
    command = command_line(*arguments, tmp_path / "a", "--jobs", 3)
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, process_group=0) as process:
        try:
            while not list(tmp_path.glob("a/checkpoints/network-*.pt")):
                assert process.poll() is None
                time.sleep(0.01)
            os.kill(process.pid, signal.SIGSTOP)
            assert len(running_in_group(process.pid)) > 1
            process.kill()
            eventually(lambda: not running_in_group(process.pid), seconds=30)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    assert not list(tmp_path.glob("a/checkpoints/network-*-done.pt"))
    for output in ("a", "b"):
        assert run(*arguments, tmp_path / output, "--jobs", 2).status == 0
    assert (tmp_path / "a/model.svm").read_bytes() == (tmp_path / "b/model.svm").read_bytes()


def test_a_teacher_labels_speech_that_has_no_transcript(run, corpus, small_model, folder, tmp_path):
    write_table(tmp_path / "more.tsv", ["path"], [[corpus / f"{speaker}-0.wav"] for speaker in range(12)])
    teaching = f'teacher = "{folder}"\nteacher_copies = 20\nteacher_learning_rate = 3e-3\nsequence_weight = 0\n'
    more = f'[[neural.untranscribed]]\nmanifest = "{tmp_path / "more.tsv"}"\nname = "more speech"\n'
    recipe = RECIPE.format(folder, 24).replace("[neural]\n", f"[neural]\n{teaching}pretrained_share = 0.05\n")
    (tmp_path / "r.toml").write_text(recipe + more)
    reuse_checkpoints(small_model, tmp_path)
    assert run("train", tmp_path / "r.toml", "--data", corpus, "-o", tmp_path, "--jobs", 2).status == 0
    assert packed_accuracy(run, corpus, tmp_path) >= 0.8
    assert "more speech" in run("inspect", tmp_path / "n.svb").out


def test_two_processes_under_torchrun(run, corpus, small_model, folder, tmp_path):
    (tmp_path / "r.toml").write_text(RECIPE.format(folder, 36))
    reuse_checkpoints(small_model, tmp_path)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        launcher.append(f"--master-port={probe.getsockname()[1]}")
    arguments = ["-m", "stationvoice", "train", tmp_path / "r.toml", "--data", corpus, "-o", tmp_path, "--jobs", "1"]
    said = subprocess.run([*launcher, *arguments], capture_output=True, encoding="utf-8", check=False, timeout=300)
    assert (said.returncode, said.stderr.count("training the network on the cpu\n")) == (0, 1), said.stderr
    assert packed_accuracy(run, corpus, tmp_path) >= 0.9
    assert "8-bit" in run("inspect", tmp_path / "n.svb").out
