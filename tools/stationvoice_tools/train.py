"""A whole training run, from a recipe to a trained model. Every step leaves a checkpoint."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from stationvoice.acoustic.features import FrontEnd
from stationvoice.acoustic.network import whisper_bank
from stationvoice.acoustic.scorer import MixtureScorer, Scorer
from stationvoice.acoustic.tying import STATES_PER_PHONE
from stationvoice.bundle import Model, Provenance
from stationvoice.errors import StationVoiceError
from stationvoice_tools.corpus.layouts import read_corpus
from stationvoice_tools.corpus.lexicon import parse_lexicon
from stationvoice_tools.corpus.recordings import Recordings
from stationvoice_tools.hmm.aligner import Aligner
from stationvoice_tools.hmm.discriminative import Start, discriminate
from stationvoice_tools.hmm.likelihood import Estimate, LikelihoodTrainer
from stationvoice_tools.hmm.loop import free_loop
from stationvoice_tools.hmm.norms import Ratios, training_ratios, unit_norms
from stationvoice_tools.hmm.pieces import Cutter
from stationvoice_tools.hmm.shards import Shards
from stationvoice_tools.hmm.speech import Speech
from stationvoice_tools.korean.phones import may_follow
from stationvoice_tools.provenance import licence_of, source_of
from stationvoice_tools.recipe import Recipe, read_recipe
from stationvoice_tools.tables import read_text, write_table
from stationvoice_tools.trained import FILE_NAME, TRAINED, Trained
from stationvoice_tools.workspace import Workspace, fingerprint, needing_extra, open_workspace


class Outcome(NamedTuple):
    trained: Trained
    ratios: Ratios


def train_from_file(path: Path, output: Path, data: Path | None, jobs: int | None, scheduler: str | None) -> None:
    if path.is_dir() or path.suffix in (".tsv", ".csv", ".xlsx"):
        raise StationVoiceError(
            f'{path} is not a recipe. Write a TOML file with [[corpus]], and under it manifest = "{path}"'
        )
    if scheduler:  # its workers start in other folders
        path, data = path.absolute(), data and data.absolute()
    recipe = read_recipe(path, data)
    if not recipe.neural:
        train(recipe, output, jobs, scheduler)
        return
    with needing_extra("neural", "this recipe"):
        from stationvoice_tools.neural import team
    with team.joined():
        if team.rank() == 0:
            train(recipe, output, jobs, scheduler, let_others_in=team.meet)
        else:  # under torchrun, the others come in once the first has made every checkpoint before the network
            team.meet()
            with open_workspace(output / "checkpoints", jobs, lead=False) as work:
                _Run(recipe, work).scorer()


def train(
    recipe: Recipe,
    folder: Path,
    jobs: int | None = None,
    scheduler: str | None = None,
    let_others_in: Callable[[], object] = lambda: None,
) -> Outcome:
    with open_workspace(folder / "checkpoints", jobs, scheduler) as work:
        run = _Run(recipe, work, folder)
        let_others_in()
        outcome = run.finish(run.scorer())
        TRAINED.write(folder / FILE_NAME, outcome.trained)
        scorer = outcome.trained.model.scorer
        work.say(f"wrote {folder / FILE_NAME}: {scorer.states} states, {scorer.describe()}")
    return outcome


class _Run:
    """Goes as far as the maximum-likelihood mixtures when made, and reports on that in `folder`."""

    def __init__(self, recipe: Recipe, work: Workspace, folder: Path | None = None) -> None:
        self._recipe, self._work = recipe, work
        corpora = {corpus: read_corpus(Path(corpus.manifest)) for corpus in recipe.corpus}
        untranscribed = {
            corpus: read_corpus(Path(corpus.manifest), transcribed=False)
            for corpus in (recipe.neural.untranscribed if recipe.neural else ())
        }
        self._lexicon_text = recipe.lexicon and read_text(Path(recipe.lexicon))
        lexicon = parse_lexicon(self._lexicon_text or "", Path(recipe.lexicon)) if recipe.lexicon else None
        speech = Speech(recipe.features, list(itertools.chain(*corpora.values())), lexicon, work)
        aligner = Aligner(speech, korean=lexicon is None, work=work)
        if folder:
            speech.report_skipped(folder / "skipped.tsv")
        self._sources = [source_of(corpus, utterances, speech) for corpus, utterances in corpora.items()]
        self._untranscribed: list[Recordings] = []
        for corpus, utterances in untranscribed.items():
            recordings = Recordings(utterances, recipe.features.bank, work)
            self._untranscribed.append(recordings)
            self._sources.append(source_of(corpus, utterances, recordings))

        self._cutter = Cutter(speech, aligner, recipe.augment, recipe.features.bank, recipe.seed)
        self._shards = shards = Shards(self._cutter, recipe.features, speech.typical_cepstrum(recipe.features), work)
        shards.make_all()
        self._trainer = LikelihoodTrainer(recipe, speech, aligner, shards, work)
        self._estimate = self._trainer.train()
        if folder:
            _report_thresholds(self._estimate, folder / "thresholds.tsv")
        if recipe.neural:
            self._cutter = Cutter(speech, aligner, recipe.neural.augment, whisper_bank(), recipe.seed)

    def scorer(self) -> Scorer:
        recipe, estimate, shards = self._recipe, self._estimate, self._shards
        if recipe.neural:
            from stationvoice_tools.neural.schooling import train_network

            return train_network(recipe.neural, estimate.tying, self._cutter, self._untranscribed, self._work)
        if recipe.model.codebooks:
            projection, (gaussians, codebooks) = estimate.projection, self._trainer.codebooks(estimate)
        else:
            start = Start(estimate.key, estimate.projection, estimate.tying, estimate.gaussians)
            passes, codebooks = recipe.model.discriminative_passes, None
            projection, gaussians = discriminate(start, shards, passes, self._work)
        return MixtureScorer(FrontEnd(recipe.features, shards.typical, projection), gaussians.scorer(), codebooks)

    def finish(self, scorer: Scorer) -> Outcome:
        recipe, tying, cutter, work = self._recipe, self._estimate.tying, self._cutter, self._work
        method = f"{recipe.model.transform}; trees by {self._estimate.choice.explanation}"
        if neural := recipe.neural:
            method += f"; fine-tuned from the encoder of {_named(neural.encoder)} ({neural.encoder_licence})"
            method += f"; taught by that of {_named(neural.teacher)}" if neural.teacher else ""
        licence, korean = licence_of(recipe.licence, self._sources), not recipe.lexicon
        provenance = Provenance(recipe.name, licence, "korean" if korean else "lexicon", tuple(self._sources), method)
        name = f"ratios-{fingerprint(self._estimate.key, cutter.key, recipe.model, recipe.neural)}"
        ratios = work.step(name, Ratios, lambda: training_ratios(scorer, tying, cutter, work))
        norms = unit_norms(ratios.phones, ratios.ratios, len(tying.phones) - 1)
        loop = free_loop(tying, may_follow if korean else lambda first, second: True)
        model = Model(scorer, tying, norms, loop, *recipe.runtime_settings(), provenance)
        return Outcome(Trained(model, self._lexicon_text), ratios)


def _named(encoder: str) -> str:
    return Path(encoder).name if Path(encoder).is_dir() else encoder


def _report_thresholds(estimate: Estimate, path: Path) -> None:
    choice, tying = estimate.choice, estimate.tying
    trees = itertools.product(tying.phones[1:], range(STATES_PER_PHONE))
    columns = (
        choice.p_counts,
        choice.s_counts,
        choice.rates.round(1),
        choice.thresholds.round(1),
        tying.leaves.ravel(),
    )
    rows = [(*tree, *values) for tree, *values in zip(trees, *columns, strict=True)]
    write_table(path, ("phone", "state", "p_count", "s_count", "c_rate", "threshold", "leaves"), rows)
