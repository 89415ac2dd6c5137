from stationvoice_tools.lm import ngrams


def test_arpa_out_and_in(run, corpus, small_bundle, tmp_path):
    assert run("lm", "--bundle", small_bundle, "-o", tmp_path / "a.arpa").status == 0
    options = ("--bundle", small_bundle, "--lm", tmp_path / "a.arpa", "-o", tmp_path / "b.svb")
    assert run("vocab", corpus / "stations.tsv", *options).status == 0
    assert (tmp_path / "b.svb").read_bytes() == small_bundle.read_bytes()

    (tmp_path / "t.txt").write_text("밥을 먹고 싶어요\n\n☃\n표를 2장 샀습니다\n", "cp949", errors="replace")
    assert run("lm", tmp_path / "t.txt", "-o", tmp_path / "t.arpa").status == 0
    assert ("밥/NNG", "을/JKO") in ngrams.read_arpa(tmp_path / "t.arpa")
    for arpa, deaf in (("a.arpa", False), ("t.arpa", True)):
        options = ("--bundle", small_bundle, "--lm", tmp_path / arpa, "-o", tmp_path / "c.svb")
        status, _, err = run("vocab", corpus / "stations.tsv", *options)
        assert (status, "has no word <station>" in err) == (0, deaf)
    assert "overwritten" in run("lm", tmp_path / "t.txt", "-o", tmp_path / "t.txt").err
