"""Each layout on a small example that follows the format's own description."""

import shutil

import numpy as np
import pytest
import soundfile

from stationvoice import StationVoiceError
from stationvoice_tools.corpus.audio import read_mono
from stationvoice_tools.corpus.layouts import read_corpus
from stationvoice_tools.corpus.manifest import read_manifest
from stationvoice_tools.g2p.normalisation import read_out
from stationvoice_tools.training.recipe import read_recipe
from tests.conftest import ROOT, SMALL_RECIPE

TONE = (0.3 * np.sin(np.arange(16000) * 0.1) * np.hanning(16000)).astype(np.float32)


def put(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content, encoding)
    elif path.suffix == ".pcm":
        path.write_bytes((content * 32767).astype("<i2").tobytes() + b"\0")  # the evaluation set has such a stray byte
    else:
        soundfile.write(path, content, 16000)


def heard(path):
    """Speaker, text and seconds of each utterance."""
    return [
        (u.speaker, u.text, round(len(read_mono(u.path, 16000, 9, u.start, u.end)) / 16000, 1))
        for u in read_corpus(path)
    ]


def test_a_kaldi_data_folder(tmp_path):
    put(tmp_path / "audio/a b.flac", TONE)
    put(tmp_path / "audio/b.wav", TONE)
    folder = tmp_path / "data/train"
    put(
        folder / "wav.scp",
        f"a flac -c -d -s 'audio/a b.flac' |\nb {tmp_path}/audio/b.wav\nc sox audio/b.wav -t wav -r 16000 - |\n",
    )
    put(folder / "text", "a 서울 <NOISE> 부산\nb 대전\nc 대구\n")
    put(folder / "utt2spk", "a kim\nb lee\nc lee\n")
    assert heard(folder) == [("kim", "서울 부산", 1), ("lee", "대전", 1), ("lee", "대구", 1)]

    put(folder / "segments", "a b 0.2 0.5\nb b 0.5 -1\n")
    with pytest.raises(StationVoiceError, match="row 3: c has no good segment"):
        read_corpus(folder)
    put(folder / "text", "a 서울\nb 대전\n")
    assert heard(folder) == [("kim", "서울", 0.3), ("lee", "대전", 0.5)]


@pytest.mark.parametrize(
    "command", ["touch made |", "sox a.wav -t wav - speed 0.9 |", "cat a.wav | gzip -d |", "cat 'a |"]
)
def test_no_command_of_a_wav_scp_is_run_or_half_understood(tmp_path, command):
    put(tmp_path / "wav.scp", f"a {command}\n")
    with pytest.raises(StationVoiceError, match="row 1: commands are not run"):
        read_corpus(tmp_path)


def test_librispeech_and_zeroth(tmp_path):
    for folder, name, text in (("19/198", "19-198", "NORTH WIND"), ("003/104", "104_003", "서울 부산")):
        utterance = f"{name}{name[-4]}0001"
        put(tmp_path / folder / f"{name}.trans.txt", f"{utterance} {text}\n")
        put(tmp_path / folder / f"{utterance}.flac", TONE)
    assert heard(tmp_path) == [("104", "서울 부산", 1), ("19", "NORTH WIND", 1)]


def test_common_voice(tmp_path):
    put(tmp_path / "clips/common_voice_ko_1.mp3", TONE)
    header = (
        "client_id\tpath\tsentence_id\tsentence\tsentence_domain\tup_votes\tdown_votes\tage\tgender\taccents\tlocale\n"
    )
    for name in ("train.tsv", "test.tsv"):
        put(tmp_path / name, header + 'f00d\tcommon_voice_ko_1.mp3\t9c\t"서울"로 가요.\t\t2\t0\t\t\t\tko\n')
    assert heard(tmp_path) == heard(tmp_path / "test.tsv") == [("f00d", '"서울"로 가요.', 1)]


def test_ksponspeech(tmp_path):
    stem, text = (
        "KsponSpeech_01/KsponSpeech_0001/KsponSpeech_00000",
        "b/ 어/ 그+ 그게* (3시)/(세 시) (KTX)/(케이티엑스)야? l/",
    )
    for number, said in enumerate((text, "o/ u/ 몰라")):
        put(tmp_path / f"{stem}{number}.pcm", TONE)
        put(tmp_path / f"{stem}{number}.txt", said + "\r\n", "cp949")
    put(tmp_path / "KsponSpeech_scripts/train.trn", f"{stem}0.pcm :: {text}\n")
    assert (
        heard(tmp_path)[:1]
        == heard(tmp_path / "KsponSpeech_scripts/train.trn")
        == [("", "어 그 그게 세 시 케이티엑스야?", 1)]
    )
    assert [bool(utterance.fault) for utterance in read_corpus(tmp_path)] == [False, True]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("어른 2명 20살", "어른 두 명 스무 살"),
        ("6월 10일 12시 5분", "유월 십일 열두 시 오분"),
        ("3.5% 올라 1,200원", "삼 점 오 퍼센트 올라 천이백원"),
        ("3개월 35명 KTX", "삼개월 삼십오명 케이티엑스"),
    ],
)
def test_numbers_and_letters_are_read_out(text, said):
    assert read_out(text) == said


def test_training_from_the_zeroth_layout_carries_its_licence(run, corpus, tmp_path):
    for number, utterance in enumerate(read_manifest(corpus / "train.tsv")):
        folder, name = tmp_path / "train_data_01/003" / utterance.speaker, f"{utterance.speaker}_003"
        put(folder / f"{name}_{number:04}.flac", soundfile.read(utterance.path)[0])
        with (folder / f"{name}.trans.txt").open("a", encoding="utf-8") as script:
            script.write(f"{name}_{number:04} {utterance.text}\n")
    shipped = shutil.copy(ROOT / "models/zeroth.toml", tmp_path / "zeroth.toml")
    assert read_recipe(shipped).neural and run("check", shipped).status == 0
    shipped.write_text(
        shipped.read_text().partition("[augment]")[0] + "[augment]" + SMALL_RECIPE.partition("[augment]")[2]
    )
    assert run("train", shipped, "-o", tmp_path).status == 0
    assert run("pack", tmp_path, "--vocab", corpus / "stations.tsv", "-o", tmp_path / "a.svb").status == 0
    assert run("vocab", corpus / "stations.tsv", "--bundle", tmp_path / "a.svb", "-o", tmp_path / "b.svb").status == 0
    assert "12 speakers, CC BY 4.0" in run("inspect", tmp_path / "b.svb").out
