"""These tests import torch inside functions: it is optional, and pytest would resolve a lazy import at once."""

import json
from importlib.util import find_spec

import pytest

from tests.conftest import need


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
