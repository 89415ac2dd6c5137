"""The `calibrate` subcommand."""

from pathlib import Path

from msgspec.structs import replace

from stationvoice.bundle.format import BUNDLE
from stationvoice.cli.loading import load_recognizer
from stationvoice.errors import StationVoiceError
from stationvoice_tools.cli.clips import read_clips
from stationvoice_tools.corpus.layouts import read_corpus
from stationvoice_tools.evaluation.calibration import calibrate_site, cases_of, scores_of
from stationvoice_tools.evaluation.conditions import Conditions
from stationvoice_tools.evaluation.scoring import AnswerKey, before_and_after
from stationvoice_tools.io.outputs import check_output


def calibrate(manifest: Path, bundle: str | None, output: Path, wrong_rate: float) -> None:
    """Refit a bundle's confidence and threshold on a site's recordings, and write the new bundle."""
    utterances, recognizer = read_corpus(manifest), load_recognizer(bundle)
    check_output(output, manifest, *(utterance.path for utterance in utterances))
    unreadable: list[str] = []
    key = AnswerKey(recognizer.bundle.vocabulary.entries)
    heard, is_name = [], []
    for utterance, samples, rate in read_clips(utterances, Conditions(), unreadable):
        codes = key.codes(utterance.text)
        heard.append(cases_of(recognizer, scores_of(recognizer, samples, rate), codes))
        is_name.append(bool(codes))
    if unreadable:
        raise StationVoiceError(
            f"{len(unreadable)} recordings cannot be read: mend them, or take them out of {manifest}"
        )
    model = recognizer.bundle.model
    speakers = [utterance.speaker or str(number) for number, utterance in enumerate(utterances)]
    done = calibrate_site(heard, is_name, speakers, model.decision, wrong_rate)
    BUNDLE.write(output, replace(recognizer.bundle, model=replace(model, decision=done.settings)))
    print(f"{output}: accepts above a confidence of {done.settings.accept:.3f}. On recordings held out of each fit:")
    for label, before, after in zip(("accepted and right", "accepted and wrong"), done.before, done.after, strict=True):
        print(before_and_after(label, before, after))
