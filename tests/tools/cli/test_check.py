import numpy as np
import soundfile

from tests.conftest import write_table

TONE = (0.3 * np.sin(np.arange(16000) * 0.1) * np.hanning(16000)).astype(np.float32)


def test_check_lists_each_kind_of_problem(run, tmp_path):
    soundfile.write(tmp_path / "good.wav", TONE, 16000)
    soundfile.write(tmp_path / "loud.wav", (9 * TONE).clip(-0.8, 0.8), 16000)
    soundfile.write(tmp_path / "phone.wav", TONE, 8000)
    rows = [
        ("good.wav", "a", "서울"),
        ("loud.wav", "a", "서울"),
        ("phone.wav", "b", "서울"),
        ("gone.wav", "b", "hello"),
    ]
    train, test = write_table(tmp_path / "a.tsv", ("path", "speaker", "text"), rows), tmp_path / "b.tsv"
    write_table(test, ("path", "speaker", "text"), [("good.wav", "c", "서울"), ("other.wav", "b", "서울")])
    status, out, _ = run("check", train, "--test", test, "-o", tmp_path / "problems.tsv")
    kinds = (
        "clipping",
        "wrong rates",
        "missing files",
        "text that cannot be read out",
        "speakers shared with the test",
    )
    assert status == 1 and "6 problems" in out and all(f"{kind}: 1\n" in out for kind in kinds)
    assert len((tmp_path / "problems.tsv").read_text("utf-8").splitlines()) == 7
    assert "overwritten" in run("check", train, "-o", train).err
    assert run("check", write_table(train, ("path", "speaker", "text"), rows[:1]))[:2] == (
        0,
        "1 utterances, 0.00 hours, 1 speakers\nno problems\n",
    )
