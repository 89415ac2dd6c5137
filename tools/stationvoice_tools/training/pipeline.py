"""A whole training run, from a recipe to a trained model. Every step leaves a checkpoint."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from stationvoice.acoustic.gmm_scorer import GmmScorer
from stationvoice.acoustic.scorer import StoredScorer
from stationvoice.acoustic.tying import STATES_PER_PHONE
from stationvoice.bundle.format import Model, Provenance
from stationvoice.features.log_mel import whisper_bank
from stationvoice.features.mfcc import FrontEnd
from stationvoice_tools.align.transcribed import TranscribedCorpus
from stationvoice_tools.augment.sampler import SegmentSampler
from stationvoice_tools.compute.workspace import Workspace, fingerprint, open_workspace
from stationvoice_tools.corpus.layouts import read_corpus
from stationvoice_tools.corpus.recordings import Recordings
from stationvoice_tools.evaluation.ncm_statistics import Ratios, training_ratios, unit_norms
from stationvoice_tools.g2p.dictionary import parse_lexicon
from stationvoice_tools.g2p.phones import may_follow
from stationvoice_tools.gmm.discriminative import InitialModel, discriminate
from stationvoice_tools.gmm.flat_start import FlatStartAligner
from stationvoice_tools.gmm.likelihood import Estimate, LikelihoodTrainer
from stationvoice_tools.gmm.shards import Shards
from stationvoice_tools.graph.phone_loop import phone_loop
from stationvoice_tools.io.tables import read_text, write_table
from stationvoice_tools.training.calibration import Calibrator
from stationvoice_tools.training.provenance import licence_of, source_of
from stationvoice_tools.training.recipe import Recipe
from stationvoice_tools.training.trained import FILE_NAME, TRAINED, Trained
lazy from stationvoice_tools.neural.fine_tuning import train_network


class Outcome(NamedTuple):
    """A trained model, and the per-phone ratios from which its NCM statistics came."""

    trained: Trained
    ratios: Ratios


def train(
    recipe: Recipe,
    folder: Path,
    jobs: int | None = None,
    scheduler: str | None = None,
    on_prepared: Callable[[], object] = lambda: None,
) -> Outcome:
    """Train a model into `folder`, resuming from its checkpoints.

    `on_prepared` is called once every step before the scorer's own training has its checkpoint.
    """
    with open_workspace(folder / "checkpoints", jobs, scheduler) as work:
        run = TrainingRun(recipe, work, folder)
        on_prepared()
        outcome = run.finish(run.scorer())
        TRAINED.write(folder / FILE_NAME, outcome.trained)
        scorer = outcome.trained.model.scorer
        work.say(f"wrote {folder / FILE_NAME}: {scorer.states} states, {scorer.describe()}")
    return outcome


class TrainingRun:
    """The steps of one run. The constructor goes as far as the maximum-likelihood GMMs, and reports in `folder`."""

    def __init__(self, recipe: Recipe, work: Workspace, folder: Path | None = None) -> None:
        self._recipe, self._work = recipe, work
        corpora = {corpus: read_corpus(Path(corpus.manifest)) for corpus in recipe.corpus}
        untranscribed = {
            corpus: read_corpus(Path(corpus.manifest), transcribed=False)
            for corpus in (recipe.neural.untranscribed if recipe.neural else ())
        }
        self._lexicon_text = recipe.lexicon and read_text(Path(recipe.lexicon))
        lexicon = parse_lexicon(self._lexicon_text or "", Path(recipe.lexicon)) if recipe.lexicon else None
        self._calibrator = Calibrator(recipe.calibration, lexicon) if recipe.calibration else None
        speech = TranscribedCorpus(recipe.features, list(itertools.chain(*corpora.values())), lexicon, work)
        aligner = FlatStartAligner(speech, korean=lexicon is None, work=work)
        if folder:
            speech.report_skipped(folder / "skipped.tsv")
        self._sources = [source_of(corpus, utterances, speech) for corpus, utterances in corpora.items()]
        self._untranscribed: list[Recordings] = []
        for corpus, utterances in untranscribed.items():
            recordings = Recordings(utterances, recipe.features.bank, work)
            self._untranscribed.append(recordings)
            self._sources.append(source_of(corpus, utterances, recordings))

        self._sampler = SegmentSampler(speech, aligner, recipe.augment, recipe.features.bank, recipe.seed)
        self._shards = shards = Shards(self._sampler, recipe.features, speech.cmn_prior(recipe.features), work)
        shards.make_all()
        self._trainer = LikelihoodTrainer(
            recipe.model, recipe.trees, recipe.augment.copies, speech, aligner, shards, work
        )
        self._estimate = self._trainer.train()
        if folder:
            _report_thresholds(self._estimate, folder / "thresholds.tsv")
        if recipe.neural:
            self._sampler = SegmentSampler(speech, aligner, recipe.neural.augment, whisper_bank(), recipe.seed)

    def scorer(self) -> StoredScorer:
        """Train the scorer that the recipe asks for. It is in floats."""
        recipe, estimate, shards = self._recipe, self._estimate, self._shards
        if recipe.neural:
            return train_network(recipe.neural, estimate.tying, self._sampler, self._untranscribed, self._work)
        if recipe.model.codebooks:
            projection, (gaussians, codebooks) = estimate.projection, self._trainer.codebooks(estimate)
        else:
            start = InitialModel(estimate.key, estimate.projection, estimate.tying, estimate.gaussians)
            passes, codebooks = recipe.model.discriminative_passes, None
            projection, gaussians = discriminate(start, shards, passes, self._work)
        return GmmScorer(FrontEnd(recipe.features, shards.cmn_prior, projection), gaussians.scorer(), codebooks)

    def finish(self, scorer: StoredScorer) -> Outcome:
        """Complete the model: NCM statistics, the phone loop, provenance, and the calibrated decision."""
        recipe, tying, sampler, work = self._recipe, self._estimate.tying, self._sampler, self._work
        method = f"{recipe.model.transform}; trees by {self._estimate.choice.explanation}"
        if neural := recipe.neural:
            method += f"; fine-tuned from the encoder of {_named(neural.encoder)} ({neural.encoder_licence})"
            method += f"; taught by that of {_named(neural.teacher)}" if neural.teacher else ""
        licence, korean = licence_of(recipe.licence, self._sources), not recipe.lexicon
        provenance = Provenance(recipe.name, licence, "korean" if korean else "lexicon", tuple(self._sources), method)
        key = fingerprint(self._estimate.key, sampler.key, recipe.model, recipe.neural)
        ratios = work.step(f"ratios-{key}", Ratios, lambda: training_ratios(scorer, tying, sampler, work))
        norms = unit_norms(ratios.phones, ratios.ratios, len(tying.phones) - 1)
        loop = phone_loop(tying, may_follow if korean else lambda first, second: True)
        model = Model(scorer, tying, norms, loop, recipe.search_settings(), recipe.decision_settings(), provenance)
        if self._calibrator:
            model = replace(model, decision=recipe.decision_settings(self._calibrator.fit(model, key, work)))
        return Outcome(Trained(model, self._lexicon_text), ratios)


def _named(encoder: str) -> str:
    return Path(encoder).name if Path(encoder).is_dir() else encoder


def _report_thresholds(estimate: Estimate, path: Path) -> None:
    choice, tying = estimate.choice, estimate.tying
    trees = itertools.product(tying.phones[1:], range(STATES_PER_PHONE))
    columns = choice.p_counts, choice.s_counts, choice.rates.round(1), choice.thresholds.round(1), tying.leaves.ravel()
    rows = [(*tree, *values) for tree, *values in zip(trees, *columns, strict=True)]
    write_table(path, ("phone", "state", "p_count", "s_count", "c_rate", "threshold", "leaves"), rows)
