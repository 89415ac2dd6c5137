import pytest
import soundfile


def test_a_recording_reaches_the_laptop_and_not_the_boards_disk(board, tmp_path, home):
    with board.start():
        before = set(home.rglob("*"))
        board.diag("record", tmp_path / "r.wav", "--seconds", 1)
        assert set(home.rglob("*")) == before
    samples, rate = soundfile.read(tmp_path / "r.wav")
    assert (len(samples), rate, samples.std()) == (16000, 16000, pytest.approx(1e-4, rel=0.2))


def test_a_recording_that_could_not_be_saved_is_not_made(board, tmp_path):
    with board.start():
        assert "in a folder that exists" in board.diag("record", tmp_path / "none" / "r.wav")
        assert "recording" not in "\n".join(board.diag("log")["lines"])
