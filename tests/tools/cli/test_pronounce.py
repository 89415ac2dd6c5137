def test_command_goes_on_after_a_bad_name(run):
    status, out, err = run("pronounce", "선릉", "釜山", "왕십리")
    assert (status, out) == (1, "선릉\t설릉\t선능\n왕십리\t왕심니\n")
    assert "釜" in err
    assert run("pronounce", "--phones", "왕십리").out == "왕십리\twa nx s i mq n i\n"
