"""Whisper's encoder in torch, with a head on the tied states. Parts keep the names that its weights file uses."""

import json
from pathlib import Path

import huggingface_hub
import safetensors
import torch
from torch import nn
from torch.nn import functional

from stationvoice.acoustic.layers import TAPS
from stationvoice.acoustic.transformer import STRIDE, positions
from stationvoice.errors import StationVoiceError
from stationvoice.features.log_mel import BANDS

_MAX_STEPS = 1500
_PREFIX = "model.encoder."


class _Convolution(nn.Conv1d):
    """A convolution of [segments, frames, channels] as a matrix product: cuDNN would plan anew for every shape."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        windows = functional.pad(x, (0, 0, 1, 1)).unfold(1, TAPS, self.stride[0]).flatten(2)
        return functional.linear(windows, self.weight.flatten(1), self.bias)


class _Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.q_proj, self.v_proj, self.out_proj = (nn.Linear(width, width) for _ in range(3))
        self.k_proj = nn.Linear(width, width, bias=False)

    def forward(self, x: torch.Tensor, present: torch.Tensor | None) -> torch.Tensor:
        q, k, v = (
            projection(x).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for projection in (self.q_proj, self.k_proj, self.v_proj)
        )
        mixed = functional.scaled_dot_product_attention(q, k, v, present)
        return self.out_proj(mixed.transpose(1, 2).flatten(2))


class Layer(nn.Module):
    """A pre-norm transformer layer."""

    def __init__(self, width: int, heads: int, inner: int) -> None:
        super().__init__()
        self.self_attn = _Attention(width, heads)
        self.self_attn_layer_norm, self.final_layer_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.fc1, self.fc2 = nn.Linear(width, inner), nn.Linear(inner, width)

    def forward(self, x: torch.Tensor, present: torch.Tensor | None) -> torch.Tensor:
        x = x + self.self_attn(self.self_attn_layer_norm(x), present)
        return x + self.fc2(functional.gelu(self.fc1(self.final_layer_norm(x))))


class Encoder(nn.Module):
    """Two convolutions, the transformer layers, and a linear head that scores the tied states."""

    def __init__(self, width: int, heads: int, inner: int, layers: int, states: int) -> None:
        super().__init__()
        self.heads = heads
        self.conv1 = _Convolution(BANDS, width, TAPS)
        self.conv2 = _Convolution(width, width, TAPS, STRIDE)
        self.layers = nn.ModuleList(Layer(width, heads, inner) for _ in range(layers))
        self.layer_norm, self.head = nn.LayerNorm(width), nn.Linear(width, states)
        self.positions = nn.Buffer(torch.from_numpy(positions(width, _MAX_STEPS)), persistent=False)

    def forward(self, spectra: torch.Tensor, present: torch.Tensor | None = None) -> torch.Tensor:
        """[segments, frames, bands] -> scores [segments, steps, states]. `present` is false for padding frames."""
        x = functional.gelu(self.conv2(functional.gelu(self.conv1(spectra))))
        x = x + self.positions[: x.shape[1]]
        for layer in self.layers:
            x = layer(x, None if present is None else present[:, None, None, ::STRIDE])
        return self.head(self.layer_norm(x))


def autocast(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it: several times faster than float32. Emulated, it is slower."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.autocast("cpu", torch.bfloat16, torch.cpu.get_capabilities().get("avx512_bf16", False))


def load_encoder(source: str, layers: int | None, states: int) -> Encoder:
    """Load Whisper's first `layers` from a folder or by its name on the hub, with a head of zeros for `states`."""
    try:
        config = json.loads(_fetch(source, "config.json").read_bytes())
        sizes = [config[key] for key in ("d_model", "encoder_attention_heads", "encoder_ffn_dim", "encoder_layers")]
        if (layers or 0) > sizes[3]:
            raise ValueError(f"it has only {sizes[3]} layers")
        encoder = Encoder(sizes[0], sizes[1], sizes[2], layers or sizes[3], states)
        with safetensors.safe_open(_fetch(source, "model.safetensors"), "pt") as file:
            weights = {
                name: torch.zeros_like(value) if name.startswith("head.") else file.get_tensor(_PREFIX + name)
                for name, value in encoder.state_dict().items()
            }
        encoder.load_state_dict(weights)
    except (OSError, ValueError, KeyError, RuntimeError, safetensors.SafetensorError) as error:
        cause = f"its config.json has no {error}" if isinstance(error, KeyError) else str(error).strip().splitlines()[0]
        raise StationVoiceError(f"cannot load '{source}' as a Whisper encoder of {BANDS} bands: {cause}") from None
    return encoder


def _fetch(source: str, name: str) -> Path:
    return Path(source) / name if Path(source).is_dir() else Path(huggingface_hub.hf_hub_download(source, name))
