import json
import socket
import subprocess
import sys
import time
from importlib.util import find_spec

import numpy as np
import pytest

from stationvoice import StationVoiceError
from stationvoice.acoustic.transformer import WINDOW, positions
from stationvoice.features.log_mel import log_mel
from stationvoice_tools.training.scorer_kinds import quantise
from tests.conftest import SMALL_RECIPE, command_line, need, write_table

RECIPE = SMALL_RECIPE + '[neural]\nencoder = "{}"\nlearning_rate = 3e-3\n[neural.augment]\ncopies = {}\n'


@pytest.fixture(scope="module")
def encoder():
    """Whisper's shape in small, with every weight random."""
    need(find_spec("torch"), "the [neural] extra")
    import torch

    from stationvoice_tools.neural.encoder import Encoder

    torch.manual_seed(0)
    made = Encoder(width=48, heads=3, inner=96, layers=2, states=37)
    for name, parameter in made.named_parameters():
        if "norm" in name:
            parameter.detach().add_(0.3 * torch.randn_like(parameter))
    return made


@pytest.fixture(scope="module")
def folder(encoder, tmp_path_factory):
    from safetensors.torch import save_file

    path = tmp_path_factory.mktemp("encoder")
    save_file({f"model.encoder.{name}": w for name, w in encoder.state_dict().items()}, path / "model.safetensors")
    sizes = {"d_model": 48, "encoder_attention_heads": 3, "encoder_ffn_dim": 96, "encoder_layers": 2}
    (path / "config.json").write_text(json.dumps(sizes))
    return path


def energies(frames, seed=0):
    return np.exp(np.random.default_rng(seed).normal(0, 2, (frames, 80))).astype(np.float32)


@pytest.fixture(scope="module")
def scorer(encoder):
    import torch

    from stationvoice_tools.neural.export import export

    return export(encoder, [torch.from_numpy(log_mel(energies(100, seed)))[None] for seed in range(1, 5)])


@pytest.mark.parametrize("frames", [1, 2, 7, 64, WINDOW])
def test_the_runtime_matches_torch(encoder, scorer, frames):
    import torch

    expected = encoder(torch.from_numpy(log_mel(energies(frames)))[None])[0].detach().numpy().repeat(2, 0)[:frames]
    np.testing.assert_allclose(scorer.score(energies(frames)), expected, atol=1e-4)
    np.testing.assert_allclose(quantise(scorer).score(energies(frames)), expected, atol=0.06 * expected.std())


@pytest.mark.parametrize("frames", [WINDOW + 1, 441, 1500])
def test_a_long_utterance_gets_a_score_for_every_frame(scorer, frames):
    assert scorer.score(energies(frames)).shape == (frames, 37)


def packed_accuracy(run, corpus, trained):
    assert run("pack", trained, "--vocab", corpus / "stations.tsv", "-o", trained / "n.svb").status == 0
    report = json.loads(run("evaluate", corpus / "test.tsv", "--bundle", trained / "n.svb", "--json").out)
    return report["accuracy"]["rate"]


def test_a_killed_training_resumes_to_the_same_network(run, corpus, folder, tmp_path):
    (tmp_path / "r.toml").write_text(RECIPE.format(folder, 5))
    arguments = ("train", tmp_path / "r.toml", "--data", corpus, "-o")
    with subprocess.Popen(command_line(*arguments, tmp_path / "a"), stderr=subprocess.DEVNULL) as process:
        while not list(tmp_path.glob("a/checkpoints/network-*.npz")):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert not list(tmp_path.glob("a/checkpoints/network-*-done.npz"))
    assert run(*arguments, tmp_path / "a").status == run(*arguments, tmp_path / "b").status == 0
    assert (tmp_path / "a/model.svm").read_bytes() == (tmp_path / "b/model.svm").read_bytes()


def test_a_teacher_labels_speech_that_has_no_transcript(run, corpus, folder, tmp_path):
    write_table(tmp_path / "more.tsv", ["path"], [[corpus / f"{speaker}-0.wav"] for speaker in range(12)])
    teaching = f'teacher = "{folder}"\nteacher_copies = 20\nteacher_learning_rate = 3e-3\nsequence_weight = 0\n'
    more = f'[[neural.untranscribed]]\nmanifest = "{tmp_path / "more.tsv"}"\nname = "more speech"\n'
    recipe = RECIPE.format(folder, 24).replace("[neural]\n", f"[neural]\n{teaching}pretrained_share = 0.05\n")
    (tmp_path / "r.toml").write_text(recipe + more)
    assert run("train", tmp_path / "r.toml", "--data", corpus, "-o", tmp_path).status == 0
    assert packed_accuracy(run, corpus, tmp_path) >= 0.8
    assert "more speech" in run("inspect", tmp_path / "n.svb").out


def test_two_processes_under_torchrun(run, corpus, folder, tmp_path):
    (tmp_path / "r.toml").write_text(RECIPE.format(folder, 36))
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        launcher.append(f"--master-port={probe.getsockname()[1]}")
    arguments = ["-m", "stationvoice", "train", tmp_path / "r.toml", "--data", corpus, "-o", tmp_path]
    said = subprocess.run([*launcher, *arguments], capture_output=True, encoding="utf-8", check=False, timeout=300)
    assert (said.returncode, said.stderr.count("training the network on")) == (0, 1), said.stderr
    assert packed_accuracy(run, corpus, tmp_path) >= 0.9
    assert "8-bit" in run("inspect", tmp_path / "n.svb").out


def test_a_quantised_scorer_goes_back_into_torch(scorer):
    import torch

    from stationvoice_tools.neural.export import imported

    expected, spectrum = scorer.score(energies(64))[::2], torch.from_numpy(log_mel(energies(64)))[None]
    np.testing.assert_allclose(imported(scorer)(spectrum)[0].detach(), expected, atol=1e-4)
    np.testing.assert_allclose(imported(quantise(scorer))(spectrum)[0].detach(), expected, atol=0.05 * expected.std())


def test_a_folder_that_is_no_encoder(folder, tmp_path):
    from stationvoice_tools.neural.encoder import load_encoder

    with pytest.raises(StationVoiceError, match=r"config\.json"):
        load_encoder(str(tmp_path), None, 5)
    with pytest.raises(StationVoiceError, match="only 2 layers"):
        load_encoder(str(folder), 3, 5)


def test_whisper_by_name_has_the_positions_that_the_runtime_computes(encoder):
    import huggingface_hub
    from safetensors import safe_open

    from stationvoice_tools.neural.encoder import load_encoder

    try:
        loaded = load_encoder("openai/whisper-tiny", 2, 5)
    except StationVoiceError as error:
        need(False, f"the model hub: {error}")
    assert len(loaded.layers) == 2
    with safe_open(huggingface_hub.hf_hub_download("openai/whisper-tiny", "model.safetensors"), "np") as file:
        stored = file.get_tensor("model.encoder.embed_positions.weight")
    np.testing.assert_allclose(positions(384), stored[: WINDOW // 2], atol=1e-3)
