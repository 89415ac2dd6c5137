import numpy as np
import pytest

from stationvoice_tools.graph.review import warped_distances
from tests.conftest import write_table


@pytest.mark.parametrize("bundle", ["standard", "lite"])
def test_vocab_reports_sound_alikes_and_changes(run, tmp_path, bundle):
    old = [("1", "서울"), ("2", "부산"), ("3", "대전"), ("4", "목포")]
    new = [("1", "서울"), ("9", "부산"), ("3", "대구"), ("5", "금릉"), ("6", "금능"), ("7", "대방"), ("8", "배방")]
    for rows, source in ((old, bundle), (new, tmp_path / "a.svb")):
        path = write_table(tmp_path / "a.tsv", ("code", "name"), rows)
        said = run("vocab", path, "--bundle", source, "--no-domain", "-o", tmp_path / "a.svb").err
    for line in (
        "금릉 [5], 금능 [6]",
        "대방 and 배방",
        "부산: 2 -> 9",
        "3: 대전 -> 대구",
        "added: 4",
        "removed: 1\n  목포 [4]",
    ):
        assert line in said
    assert "서울" not in said


def test_warped_distances_match_the_direct_formula():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(300, 5)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    pairs = [tuple(7 * random.integers(40, size=length) for length in random.integers(1, 7, 2)) for _ in range(100)]

    def direct(one, other):
        table = np.full((len(one) + 1, len(other) + 1), np.inf)
        table[0, 0] = 0
        for i, j in np.ndindex(len(one), len(other)):
            cheapest = min(table[i, j], table[i, j + 1], table[i + 1, j])
            table[i + 1, j + 1] = cheapest + 1 - vectors[one[i]] @ vectors[other[j]]
        return table[-1, -1]

    assert warped_distances(vectors, pairs) == pytest.approx([direct(*pair) for pair in pairs], abs=1e-5)
    assert warped_distances(vectors, []).size == 0
