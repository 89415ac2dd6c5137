import json

import soundfile

from tests import voices
from tests.conftest import NAMES, write_table


def test_the_command(run, small_bundle, tmp_path):
    rows = [(f"{speaker}-{name}.wav", speaker, name) for speaker in range(60, 66) for name in NAMES]
    for file, speaker, name in rows:
        soundfile.write(tmp_path / file, voices.say(name, voices.Voice.numbered(speaker)), voices.RATE)
    site = write_table(tmp_path / "site.tsv", ["path", "speaker", "text"], rows)
    arguments = ("calibrate", site, "--bundle", small_bundle, "-o", tmp_path / "b.svb")
    assert "too few recordings: 84 are of names in this bundle, and it takes 299" in run(*arguments).err
    assert not (tmp_path / "b.svb").exists()
    assert "accepted and wrong" in run(*arguments, "--wrong-rate", "5%").out
    before, after = (json.loads(run("inspect", path, "--json").out) for path in (small_bundle, tmp_path / "b.svb"))
    assert after["weights"] != before["weights"] and after["decision"]["accept"] != before["decision"]["accept"]
    assert (
        json.loads(run("evaluate", site, "--bundle", tmp_path / "b.svb", "--json").out)["accepted_right"]["rate"] > 0.9
    )
