import pytest

from benchmarks.arm.inner_loops import Listing, hot_loops


def loop(*instructions):
    return ".LBB0_1:\n" + "".join(f"\t{line}\n" for line in instructions) + "\tb.ne\t.LBB0_1\n"


VECTORISED = {name: loop(f"{hot.instruction}\tv0.4s, v1.4s") for name, hot in hot_loops(has_dot_product=True).items()}


@pytest.mark.parametrize(
    ("changed", "faults"),
    [
        ({}, []),
        ({"gelu": loop("fmla\ts0, s1, v2.s[0]")}, ["gelu: no loop of fmla"]),
        ({"gelu": "\tfmla\tv0.4s, v1.4s\n" + loop("nop")}, ["gelu: no loop of fmla"]),
        ({"dense": loop("smlal\tv0.4s, v1.4h, v2.4h")}, ["dense: no loop of sdot"]),
        ({"dense": loop("sdot\tv0.4s, v1.16b", "str\tq0, [sp, #16]")}, ["dense: spills registers"]),
    ],
)
def test_scalar_loops_and_spills_are_faults(changed, faults):
    assert Listing(VECTORISED | changed, has_dot_product=True).faults() == faults
