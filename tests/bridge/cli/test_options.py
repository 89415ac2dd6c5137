import pytest


@pytest.mark.parametrize(
    ("arguments", "limits"),
    [
        ("bench --seconds 31", "from 0.1 to 30"),
        ("record r.wav --seconds 0.01", "from 0.1 to 30"),
        ("listen --timeout 5000", "from 0.1 to 600"),
        ("log --lines 501", "from 1 to 500"),
    ],
)
def test_limits_are_told_in_the_options_own_units(run, capsys, arguments, limits):
    with pytest.raises(SystemExit):
        run("diag", *arguments.split())
    assert limits in capsys.readouterr().err
