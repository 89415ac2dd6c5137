from stationvoice.bundle.format import Source
from stationvoice_tools.training.provenance import licence_of


def test_a_corpus_that_forbids_commercial_use_makes_the_bundle_say_so():
    sources = [Source("free", "CC BY 4.0", 1, 1), Source("studio", "CC BY-NC-SA 4.0", 1, 1)]
    assert licence_of("MIT", sources[:1]) == "MIT"
    assert licence_of("MIT", sources) == "MIT; but non-commercial use only, because of studio"
