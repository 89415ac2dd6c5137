import numpy as np
import pytest

from stationvoice import StationVoiceError
from stationvoice.acoustic.transformer import WINDOW, positions
from tests.conftest import need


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
