"""A whole training run, from a recipe to a trained model. Every step leaves a checkpoint."""

import csv
import io
import itertools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from stationvoice.acoustic.features import FrontEnd
from stationvoice.acoustic.network import NeuralScorer, whisper_bank
from stationvoice.acoustic.scorer import MixtureScorer, Scorer
from stationvoice.acoustic.tying import STATES_PER_PHONE
from stationvoice.bundle import Model, Provenance, Source
from stationvoice.errors import StationVoiceError
from stationvoice_bridge.atomic import write_atomically
from stationvoice_tools.corpus.lexicon import parse_lexicon
from stationvoice_tools.corpus.manifest import Utterance, read_manifest
from stationvoice_tools.corpus.recordings import Recordings
from stationvoice_tools.hmm.aligner import Aligner
from stationvoice_tools.hmm.discriminative import discriminate
from stationvoice_tools.hmm.likelihood import Estimate, LikelihoodTrainer
from stationvoice_tools.hmm.loop import free_loop
from stationvoice_tools.hmm.norms import Ratios, training_ratios, unit_norms
from stationvoice_tools.hmm.pieces import Cutter
from stationvoice_tools.hmm.shards import Shards
from stationvoice_tools.hmm.speech import Speech
from stationvoice_tools.korean.phones import may_follow
from stationvoice_tools.recipe import Corpus, Recipe, read_recipe
from stationvoice_tools.tables import read_text
from stationvoice_tools.trained import FILE_NAME, TRAINED, Trained
from stationvoice_tools.workspace import Workspace, fingerprint, open_workspace

_SKIPS_SHOWN = 5


def train_from_file(recipe: Path, output: Path, data: Path | None, jobs: int | None) -> None:
    train(read_recipe(recipe, data), output, jobs)


def train(recipe: Recipe, folder: Path, jobs: int | None = None) -> tuple[Trained, Ratios]:
    if recipe.neural:
        _neural_trainer()  # fail now, not after the mixtures
    corpora = {corpus: read_manifest(Path(corpus.manifest)) for corpus in recipe.corpus}
    untranscribed = {
        corpus: read_manifest(Path(corpus.manifest), transcribed=False)
        for corpus in (recipe.neural.untranscribed if recipe.neural else ())
    }
    lexicon_text = recipe.lexicon and read_text(Path(recipe.lexicon))
    lexicon = parse_lexicon(lexicon_text or "", Path(recipe.lexicon)) if recipe.lexicon else None
    with open_workspace(folder / "checkpoints", jobs) as work:
        speech = Speech(recipe, list(itertools.chain(*corpora.values())), lexicon, work)
        aligner = Aligner(speech, korean=lexicon is None, work=work)
        _report_skipped(speech, folder / "skipped.tsv", work)
        cutter = Cutter(speech, aligner, recipe.augment, recipe.features.bank, recipe.seed)
        shards = Shards(cutter, recipe.features, speech.typical_cepstrum(recipe.features), work)
        for _ in work.track(work.map(shards.shard, range(shards.count)), shards.count, "augmenting"):
            pass
        trainer = LikelihoodTrainer(recipe, speech, aligner, shards, work)
        estimate = trainer.train()
        _report_thresholds(estimate, folder / "thresholds.tsv")
        method = f"{recipe.model.transform}; trees by {estimate.choice.explanation}"
        scorer: Scorer
        sources = [_source(corpus, utterances, speech) for corpus, utterances in corpora.items()]
        if recipe.neural:
            extra = [Recordings(utterances, recipe.features.bank, work) for utterances in untranscribed.values()]
            sources += [_source(*pair, found) for pair, found in zip(untranscribed.items(), extra, strict=True)]
            cutter = Cutter(speech, aligner, recipe.neural.augment, whisper_bank(), recipe.seed)
            scorer = _neural_trainer()(recipe.neural, estimate.tying, cutter, extra, work)
            method += f"; fine-tuned from the encoder of {_named(recipe.neural.encoder)}"
            method += f" ({recipe.neural.encoder_licence})"
            if recipe.neural.teacher:
                method += f"; taught by that of {_named(recipe.neural.teacher)}"
        elif recipe.model.codebooks:
            gaussians, codebooks = trainer.shared(estimate)
            front_end = FrontEnd(recipe.features, shards.typical, estimate.projection)
            scorer = MixtureScorer(front_end, gaussians.scorer(), codebooks)
        else:
            projection, gaussians = discriminate(estimate, shards, recipe.model.discriminative_passes, work)
            scorer = MixtureScorer(FrontEnd(recipe.features, shards.typical, projection), gaussians.scorer())
        provenance = Provenance(
            recipe.name, recipe.licence, "korean" if lexicon is None else "lexicon", tuple(sources), method
        )
        name = f"ratios-{fingerprint(estimate.key, cutter.key, recipe.model, recipe.neural)}"
        ratios = work.step(name, Ratios, lambda: training_ratios(scorer, estimate.tying, cutter, work))
        norms = unit_norms(ratios.phones, ratios.ratios, len(speech.phones) - 1)
        loop = free_loop(estimate.tying, may_follow if lexicon is None else lambda first, second: True)
        trained = Trained(
            Model(scorer, estimate.tying, norms, loop, *recipe.runtime_settings(), provenance), lexicon_text
        )
        TRAINED.write(folder / FILE_NAME, trained)
        work.say(f"wrote {folder / FILE_NAME}: {scorer.states} states, {scorer.describe()}")
    return trained, ratios


def _neural_trainer() -> Callable[..., NeuralScorer]:
    try:
        from stationvoice_tools.neural.schooling import train_network
    except ModuleNotFoundError as error:
        raise StationVoiceError(
            f"this recipe needs {error.name}: install stationvoice with its [neural] extra"
        ) from None
    return train_network


def _named(encoder: str) -> str:
    return Path(encoder).name if Path(encoder).is_dir() else encoder


def _source(corpus: Corpus, utterances: list[Utterance], speech: Speech | Recordings) -> Source:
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
    columns = (
        choice.p_counts,
        choice.s_counts,
        choice.rates.round(1),
        choice.thresholds.round(1),
        tying.leaves.ravel(),
    )
    rows = [(*tree, *values) for tree, *values in zip(trees, *columns, strict=True)]
    _write_table(path, ("phone", "state", "p_count", "s_count", "c_rate", "threshold", "leaves"), rows)


def _write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    # A spreadsheet would run a cell that starts like a formula.
    cells = ([f"'{cell}" if str(cell).startswith(tuple("=+-@")) else cell for cell in row] for row in rows)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows([header, *cells])
    write_atomically(path, text.getvalue().encode(errors="backslashreplace"))
