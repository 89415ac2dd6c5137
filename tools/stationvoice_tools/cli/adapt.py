"""The `adapt` subcommand."""

from pathlib import Path

from stationvoice.bundle.format import BUNDLE, locate
from stationvoice.errors import StationVoiceError
from stationvoice_tools.corpus.layouts import read_corpus
from stationvoice_tools.corpus.manifest import Corpus
from stationvoice_tools.evaluation.scoring import before_and_after
from stationvoice_tools.io.outputs import check_output
from stationvoice_tools.site.adapt import adapted


def adapt(manifest: Path, bundle: str | None, output: Path, licence: str, jobs: int | None) -> None:
    """Adapt a bundle to a site's recordings, and write it only if the held-out speakers gain."""
    old, utterances = BUNDLE.read(locate(bundle)), read_corpus(manifest)
    check_output(output, manifest, *(utterance.path for utterance in utterances))
    done = adapted(old, Corpus(str(manifest), "a site's recordings", licence), utterances, output.parent, jobs)
    print(f"On the held-out speakers {', '.join(done.held_out)}:")
    print(before_and_after("accuracy, top 1", done.before.accuracy, done.after.accuracy))
    print(before_and_after("accepted and right", done.before.accepted_right, done.after.accepted_right))
    print(before_and_after("accepted and wrong", done.before.accepted_wrong, done.after.accepted_wrong))
    if not done.is_better:
        raise StationVoiceError(
            f"that is no better, so {output} was not written. Record more speakers, or keep the bundle"
        )
    BUNDLE.write(output, done.bundle)
    print(f"wrote {output}. Its confidence is still the old one's: `stationvoice calibrate` refits it")
