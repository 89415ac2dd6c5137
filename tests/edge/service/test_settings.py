import pytest

from stationvoice.service.settings import Settings, SettingsFile
from stationvoice_bridge.protocol.keys import default_key_path
from tests.conftest import ROOT, run_process


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no port"),
        ("port = ", "line 1"),
        ("prot = 'x'", "prot"),
        ("baud = 300", "baud"),
        ("accept = 0.4", "accept"),
        ("channel = -1", "$.channel"),
        ("channel = 999", "$.channel"),
        ("channel = 'left'", "$.channel"),
        ("echo_channel = 0.5", "$.echo_channel"),
        ("channel = 1\necho_channel = 1", "echo_channel must be another channel"),
    ],
)
def test_bad_settings(run, tmp_path, text, cause):
    (tmp_path / "s.toml").write_text(text)
    status, _, err = run("serve", "--settings", tmp_path / "s.toml")
    assert status == 1 and cause in err


@pytest.mark.parametrize("setting", ["channel = 1", "echo_channel = 1"])
def test_a_channel_that_the_audio_lacks(tmp_path, small_bundle, corpus, setting):
    (tmp_path / "s.toml").write_text(f"port = 'loop://'\n{setting}")
    options = ("--settings", tmp_path / "s.toml", "--bundle", small_bundle, "--audio", corpus / "test-51-1.wav")
    done = run_process("serve", *options, timeout=100)
    assert done.returncode == 1 and "it has no channel 1" in done.stderr


def test_the_example_settings_name_every_setting(tmp_path):
    lines = (ROOT / "edge/deploy/settings.toml").read_text().splitlines()
    settings_lines = [line.removeprefix("# ") for line in lines if " = " in line]
    (tmp_path / "s.toml").write_text("\n".join(settings_lines))
    assert SettingsFile(tmp_path / "s.toml").read().endpointing == Settings().endpointing
    assert [line.split()[0] for line in settings_lines] == list(Settings.__struct_fields__)


def test_settings_take_effect_and_last_and_keep_comments(board):
    path = default_key_path().with_name("settings.toml")
    path.write_text("# our hall echoes\npause_ms = 300  # measured\n")
    with board.start():
        assert board.diag("set", "accept", "1")["accept"] == 1
        assert board.diag("listen")["status"] == "confirm"
        assert "accept" in board.diag("set", "accept", "0.2")
        assert "not one of the tunable" in board.diag("set", "port", "1")
    with board.start():
        assert (board.diag("get")["accept"], board.diag("get")["pause_ms"]) == (1, 300)
        assert board.diag("set", "accept", "default")["accept"] < 1
    assert path.read_text() == "# our hall echoes\npause_ms = 300  # measured\n"
