"""A whole training run, from a recipe to a trained model. Every step leaves a checkpoint."""

import csv
import io
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from stationvoice.acoustic.features import FrontEnd
from stationvoice.acoustic.scorer import MixtureScorer
from stationvoice.acoustic.tying import STATES_PER_PHONE, Tying
from stationvoice.atomic import write_atomically
from stationvoice.bundle import Model, Provenance, Source
from stationvoice.meaning.confidence import PhoneNorms
from stationvoice_tools.corpus.lexicon import parse_lexicon
from stationvoice_tools.corpus.manifest import Utterance, read_manifest
from stationvoice_tools.hmm.aligner import Aligner
from stationvoice_tools.hmm.discriminative import discriminate
from stationvoice_tools.hmm.likelihood import Estimate, LikelihoodTrainer
from stationvoice_tools.hmm.norms import NormCollector, phone_norms
from stationvoice_tools.hmm.pieces import Pieces
from stationvoice_tools.hmm.recipe import Corpus, Recipe
from stationvoice_tools.hmm.speech import Speech
from stationvoice_tools.hmm.workspace import Workspace, open_workspace
from stationvoice_tools.tables import read_text
from stationvoice_tools.trained import FILE_NAME, TRAINED, Trained

_NORM_SHARDS = 24
_SKIPS_SHOWN = 5


def train(recipe: Recipe, folder: Path, jobs: int | None = None) -> Trained:
    corpora = {corpus: read_manifest(Path(corpus.manifest)) for corpus in recipe.corpus}
    lexicon_text = recipe.lexicon and read_text(Path(recipe.lexicon))
    lexicon = parse_lexicon(lexicon_text or "", Path(recipe.lexicon)) if recipe.lexicon else None
    with open_workspace(folder / "checkpoints", jobs) as work:
        speech = Speech(recipe, list(itertools.chain(*corpora.values())), lexicon, work)
        aligner = Aligner(speech, korean=lexicon is None, work=work)
        _report_skipped(speech, folder / "skipped.tsv", work)
        pieces = Pieces(recipe, speech, aligner, work)
        for _ in work.track(work.map(pieces.shard, range(pieces.count)), pieces.count, "augmenting"):
            pass
        estimate = LikelihoodTrainer(recipe, speech, aligner, pieces, work).train()
        _report_thresholds(estimate, folder / "thresholds.tsv")
        projection, gaussians = discriminate(estimate, pieces, recipe.model.discriminative_passes, work)
        scorer = MixtureScorer(FrontEnd(recipe.features, pieces.typical, projection), gaussians.scorer())
        provenance = Provenance(
            recipe.name,
            recipe.licence,
            "korean" if lexicon is None else "lexicon",
            tuple(_source(corpus, utterances, speech) for corpus, utterances in corpora.items()),
            f"{recipe.model.transform}; trees by {estimate.choice.explanation}",
        )
        norms = _norms(scorer, estimate.tying, pieces, work)
        trained = Trained(Model(scorer, estimate.tying, norms, recipe.search, recipe.decision, provenance), lexicon_text)
        TRAINED.write(folder / FILE_NAME, trained)
        work.say(f"wrote {folder / FILE_NAME}: {scorer.states} states, {scorer.describe()}")
    return trained


def _norms(scorer: MixtureScorer, tying: Tying, pieces: Pieces, work: Workspace) -> PhoneNorms:
    collector, projection = NormCollector(tying), scorer.front_end.projection

    def statistics(index: int) -> np.ndarray:
        shard = pieces.shard(index)
        features = shard.spliced(projection.shape[1]) @ projection.T
        total = np.zeros((3, len(tying.phones) - 1))
        for first, end in itertools.pairwise(shard.starts):
            total += collector.statistics(scorer.mixtures.score(features[first:end]), shard.contexts[first:end])
        return total

    shards = range(min(_NORM_SHARDS, pieces.count))
    return phone_norms(np.sum(list(work.track(work.map(statistics, shards), len(shards), "confidence norms")), axis=0))


def _source(corpus: Corpus, utterances: list[Utterance], speech: Speech) -> Source:
    used = [utterance for utterance in utterances if utterance not in speech.skipped]
    hours = sum(speech.seconds[utterance] for utterance in used) / 3600
    return Source(corpus.name, corpus.licence, round(hours, 3), len({utterance.speaker for utterance in used}))


def _report_skipped(speech: Speech, path: Path, work: Workspace) -> None:
    rows = [(utterance.source, utterance.path, why) for utterance, why in speech.skipped.items()]
    _write_table(path, ("row", "path", "why"), rows)
    used = sum(utterance not in speech.skipped for utterance in speech.seconds)
    work.say(f"using {used} utterances; skipped {len(rows)}" + (f", listed in {path}" if rows else ""))
    for source, _, why in rows[:_SKIPS_SHOWN]:
        work.say(f"  {source}: {why}")


def _report_thresholds(estimate: Estimate, path: Path) -> None:
    choice, tying = estimate.choice, estimate.tying
    trees = itertools.product(tying.phones[1:], range(STATES_PER_PHONE))
    columns = (choice.p_counts, choice.s_counts, choice.rates.round(1), choice.thresholds.round(1), tying.leaves.ravel())
    rows = [(*tree, *values) for tree, *values in zip(trees, *columns, strict=True)]
    _write_table(path, ("phone", "state", "p_count", "s_count", "c_rate", "threshold", "leaves"), rows)


def _write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    # A spreadsheet would run a cell that starts like a formula.
    cells = ([f"'{cell}" if str(cell).startswith(tuple("=+-@")) else cell for cell in row] for row in rows)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows([header, *cells])
    write_atomically(path, text.getvalue().encode(errors="backslashreplace"))
