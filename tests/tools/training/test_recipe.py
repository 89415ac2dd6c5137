import pytest

from tests.conftest import SMALL_RECIPE


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ("", "corpus"),
        ("[[corpus]\n", "line 1"),
        (SMALL_RECIPE + "gausians = 3", "gausians"),
        (SMALL_RECIPE + "[features]\nrate = 44100", "features.rate"),
        (SMALL_RECIPE.replace("copies = 3", "speed = [1.2, 0.8]"), "lowest, highest"),
        (SMALL_RECIPE.replace("copies = 3", 'noise = "nowhere"'), "nowhere"),
        (SMALL_RECIPE + "[decision]\naccept = 0.2", "accept"),
        (SMALL_RECIPE + "[search]\nbaem = 3", "baem"),
        (SMALL_RECIPE + "[calibration]", "task"),
        (
            SMALL_RECIPE + '[[calibration.task]]\nmanifest = "no.tsv"\nvocabulary = "stations.tsv"',
            "no.tsv: No such file",
        ),
        (SMALL_RECIPE.replace("train.tsv", "gone.tsv"), "gone.tsv: No such file"),
    ],
)
def test_a_bad_recipe_names_the_cause(run, corpus, tmp_path, recipe, cause):
    (tmp_path / "r.toml").write_text(recipe)
    status, _, err = run("train", tmp_path / "r.toml", "--data", corpus, "-o", tmp_path / "out")
    assert status == 1
    assert cause in err


def test_a_corpus_in_place_of_a_recipe(run, corpus, tmp_path):
    for given in (corpus, corpus / "train.tsv"):
        assert f'manifest = "{given}"' in run("train", given, "-o", tmp_path).err
