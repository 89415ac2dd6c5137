"""Adapting a bundle to one site's microphone, hall and voices, and testing it on held-out speakers."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from stationvoice import Recognizer
from stationvoice.acoustic.scorer import Scorer
from stationvoice.bundle.format import Bundle, Model, SelfTest
from stationvoice.decoder.vocabulary import Entry
from stationvoice.errors import StationVoiceError
from stationvoice_tools.align.forced import Alignment, align_batch, skip_misfits
from stationvoice_tools.align.transcribed import TranscribedCorpus
from stationvoice_tools.augment.environment import Augmentation
from stationvoice_tools.augment.sampler import SegmentSampler
from stationvoice_tools.compute.workspace import Workspace, open_workspace
from stationvoice_tools.corpus.manifest import Corpus, Utterance
from stationvoice_tools.evaluation.conditions import Conditions
from stationvoice_tools.evaluation.scoring import AnswerKey, Clip, Summary, run_clips, summarise
from stationvoice_tools.g2p.normalisation import PronunciationError, read_out
from stationvoice_tools.graph.lexicon import build_vocabulary
from stationvoice_tools.stations.names import pronounce
from stationvoice_tools.stations.station_list import Station
from stationvoice_tools.training.provenance import licence_of, source_of
from stationvoice_tools.training.scorer_kinds import kind_of, quantise

_HELD_OUT_SHARE = 0.2  # of the utterances, in whole speakers
_MIN_TRIALS = 30
_MAX_TRIALS = 2000
_AUGMENTED_SECONDS = 9000.0  # of augmented speech to adapt on
_COPIES = (2, 24)  # the fewest and the most augmented copies of the recordings
_MORE_WRONG = 0.005  # wrong acceptances may rise by this share of the trials, plus one
# The site's own hall and microphone are what is to be learnt, so only voices and timing vary much.
_AUGMENTATION = Augmentation(
    room_share=0,
    noise_share=0.25,
    snr_db=(15, 35),
    channel_db=1.5,
    telephone_share=0,
    isolated_share=0,
    fragment_share=0.2,
)


class Adaptation(NamedTuple):
    """An adapted bundle, and the held-out speakers' results before and after adaptation."""

    bundle: Bundle
    held_out: list[str]
    before: Summary
    after: Summary

    @property
    def is_better(self) -> bool:
        """Whether accuracy rose without wrong acceptances rising by more than chance would explain."""
        more_wrong = self.after.accepted_wrong.count - self.before.accepted_wrong.count
        safe = more_wrong <= 1 + _MORE_WRONG * self.after.accuracy.total
        return safe and self.after.accuracy.count > self.before.accuracy.count


def adapted(
    old: Bundle, corpus: Corpus, utterances: list[Utterance], scratch: Path, jobs: int | None = None
) -> Adaptation:
    """Adapt the scorer of `old` to `utterances`, holding some speakers out as a test.

    Checkpoints go into a temporary folder under `scratch`.
    """
    model = old.model
    if model.provenance.language != "korean" or not kind_of(model.scorer).can_adapt(model.scorer):
        raise StationVoiceError("adapt needs a Korean bundle, of a network or of mixtures with no shared codebooks")
    held_out = _held_out(utterances)
    training = [utterance for utterance in utterances if utterance.speaker not in held_out]
    with (
        tempfile.TemporaryDirectory(prefix=".adapt-", dir=scratch) as folder,
        open_workspace(Path(folder), jobs) as work,
    ):
        trials = _trials(old, _Aligned(model, [u for u in utterances if u.speaker in held_out], work))
        site = _Aligned(model, training, work)
        skip_misfits(site.speech, site, work)
        site.speech.report_skipped()
        scorer = quantise(_adapted_scorer(model, site, work))
    sources = (*model.provenance.sources, source_of(corpus, training, site.speech))
    licence = licence_of(model.provenance.licence, sources)
    method = model.provenance.method.removesuffix("; adapted")
    provenance = replace(model.provenance, sources=sources, licence=licence, method=f"{method}; adapted")
    new = replace(old, model=replace(model, scorer=scorer, provenance=provenance), self_test=SelfTest.of(scorer))
    return Adaptation(new, held_out, _score(old, trials), _score(new, trials))


def _held_out(utterances: list[Utterance]) -> list[str]:
    """Choose the test speakers. Those with the fewest utterances go first, which leaves the most to adapt on."""
    speakers, counts = np.unique([utterance.speaker for utterance in utterances], return_counts=True)
    if len(speakers) < 2 or "" in speakers:
        raise StationVoiceError(
            "adapt needs a `speaker` for every recording, and two speakers or more: some are held out"
        )
    order = np.argsort(counts, kind="stable")
    enough = np.searchsorted(
        np.cumsum(counts[order]), min(_MAX_TRIALS, max(_HELD_OUT_SHARE * len(utterances), _MIN_TRIALS))
    )
    return sorted(speakers[order[: min(enough + 1, len(speakers) - 1)]].tolist())


class _Aligned:
    """Recordings with their forced alignments by the bundle's own scorer."""

    korean = True

    def __init__(self, model: Model, utterances: list[Utterance], work: Workspace) -> None:
        config = kind_of(model.scorer).feature_config(model.scorer)
        self.speech = TranscribedCorpus(config, utterances, None, work, model.tying.phones)
        self.key = self.speech.key
        self._scorer, self._table, self._work = model.scorer, model.tying.table().ravel(), work

    def alignment(self, index: int) -> Alignment:
        return self._work.step(f"alignment-{self.key}-{index}", Alignment, lambda: self._align(index))

    def _align(self, index: int) -> Alignment:
        batch = self.speech.batch(index)

        def score(i: int) -> np.ndarray:
            return self._scorer.score(self._scorer.bank.energies(batch.audio(i)))

        return align_batch(batch, self.speech.graphs(index), self._table, score, bonus=(0, 0))


def _adapted_scorer(model: Model, site: _Aligned, work: Workspace) -> Scorer:
    copies = int(np.clip(_AUGMENTED_SECONDS / sum(site.speech.seconds.values()), *_COPIES))
    sampler = SegmentSampler(site.speech, site, replace(_AUGMENTATION, copies=copies), model.scorer.bank, seed=0)
    return kind_of(model.scorer).adapt(model.scorer, model.tying, sampler, work)


def _trials(bundle: Bundle, held_out: _Aligned) -> list[Clip]:
    """Test clips: whole recordings of names and single words, and words of two syllables or more cut from sentences."""
    speech, key = held_out.speech, AnswerKey(bundle.vocabulary.entries)
    trials: list[Clip] = []
    for index, utterances in enumerate(speech.batches):
        batch, bank = speech.batch(index), speech.config.bank
        for i in batch.readable():
            words = read_out(utterances[i].text).split()
            if len(words) == 1 or key.codes(utterances[i].text):
                trials.append((" ".join(words), *Conditions().clip(utterances[i], 0)))
                continue
            word_of_frame = held_out.alignment(index).words[batch.frames(i)]
            for number, word in enumerate(words):
                if len(word) > 1 and len(frames := np.flatnonzero(word_of_frame == number)):
                    samples = batch.audio(i)[frames[0] * bank.hop : frames[-1] * bank.hop + bank.length]
                    trials.append((word, samples / np.float32(2**16), bank.rate))
    if len(trials) < _MIN_TRIALS:
        raise StationVoiceError(
            f"the held-out speakers say {len(trials)} words, and it takes {_MIN_TRIALS} to judge by"
        )
    return trials[:_MAX_TRIALS]


def _score(bundle: Bundle, trials: list[Clip]) -> Summary:
    """Recognise the trials among the bundle's names, with any other trial words added to the list."""
    entries, vocabulary = bundle.vocabulary.entries, bundle.vocabulary
    key = AnswerKey(entries)
    if words := sorted({text for text, _, _ in trials if not key.codes(text)}):
        names = [*dict.fromkeys(entry.name for entry in entries if _is_sayable(entry.name)), *words]
        stations = [Station(Entry("station", str(number), name), None, [name]) for number, name in enumerate(names)]
        vocabulary = build_vocabulary(bundle.model.tying, stations, None)
    return summarise(run_clips(Recognizer(replace(bundle, vocabulary=vocabulary, language=None)), trials))


def _is_sayable(name: str) -> bool:
    try:
        return bool(pronounce(name))
    except PronunciationError:
        return False
