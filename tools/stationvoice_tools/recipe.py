"""The TOML recipe. docs/training.md explains each setting."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from stationvoice.acoustic.features import MAX_DIMENSIONS, Analysis
from stationvoice.acoustic.mixtures import MAX_GAUSSIANS
from stationvoice.acoustic.network import RATE
from stationvoice.meaning.decision import DecisionSettings
from stationvoice.meaning.evidence import Clues
from stationvoice.search.decoder import SearchSettings
from stationvoice_tools.corpus.augment import Augmentation
from stationvoice_tools.tables import read_toml

ThresholdRule = Literal["single", "model1", "model2", "model4", "refit"]
Positive = Annotated[float, Meta(gt=0, le=1e9)]

# A network's scores have a smaller range than a mixture's. The decisions of both were fitted by fit_decision.py.
NEURAL_SEARCH = SearchSettings(beam=120.0, state_penalty=0.0, filler_penalty=25.0, ending_penalty=20.0)
NEURAL_DECISION = DecisionSettings(
    Clues(
        constant=3.969,
        ncm=0.919,
        loop_lead=-0.287,
        unexplained=-0.203,
        weakest=-2.161,
        phones=4.551,
        pace=-0.506,
        faint=-8.829,
        names=-0.415,
    ),
    temperature=15.4,
    accept=0.92,
    min_speech_score=60.0,
)


class Corpus(Struct, frozen=True, forbid_unknown_fields=True):
    manifest: str
    name: str = ""
    licence: str = "not stated"


class TreeSettings(Struct, frozen=True, forbid_unknown_fields=True):
    thresholds: ThresholdRule = "single"
    threshold: Positive = 800.0  # for `single`; `refit` sweeps around it
    min_frames: Positive = 50.0


class ModelSettings(Struct, frozen=True, forbid_unknown_fields=True):
    transform: Literal["lda+mllt", "deltas"] = "lda+mllt"
    dimensions: Annotated[int, Meta(ge=4, le=MAX_DIMENSIONS)] = 40
    gaussians: Annotated[int, Meta(ge=1, le=MAX_GAUSSIANS // 2)] = 5000
    discriminative_passes: Annotated[int, Meta(ge=0, le=100)] = 1
    codebooks: bool = False  # the states of each tree share their Gaussians; this has no discriminative pass


class NeuralSettings(Struct, frozen=True, forbid_unknown_fields=True):
    encoder: str = "openai/whisper-tiny"  # a name on the Hugging Face hub, or a folder
    encoder_licence: str = "MIT"
    layers: Annotated[int, Meta(ge=1, le=32)] | None = None  # keep only the first so many
    learning_rate: Annotated[float, Meta(gt=0, le=0.1)] = 2e-4
    layer_decay: Annotated[float, Meta(ge=0, le=1)] = 0.7  # each layer's rate, as a share of the next one's
    pretrained_share: Annotated[float, Meta(ge=0, le=0.9)] = 0.0  # of the way back to the weights it started from
    silence_bonus: Annotated[float, Meta(ge=-20, le=20)] = 0.0  # added to the score of silence at the end
    batch_seconds: Annotated[float, Meta(ge=8, le=10_000)] = 32.0
    teacher: str | None = None  # a larger encoder, likewise, which is fine-tuned first
    teacher_copies: Annotated[int, Meta(ge=1, le=1000)] = 4
    teacher_learning_rate: Annotated[float, Meta(gt=0, le=0.1)] = 1e-4
    teacher_weight: Annotated[float, Meta(ge=0, le=100)] = 20.0  # of its scores, where the labels have 1
    untranscribed: tuple[Corpus, ...] = ()  # speech in any language, for the teacher to label
    sequence_weight: Annotated[float, Meta(ge=0, le=100)] = 2.0  # of mutual information, beside cross-entropy
    augment: Augmentation = Augmentation()

    def __post_init__(self) -> None:
        if self.untranscribed and not (self.teacher and self.teacher_weight):
            raise ValueError("untranscribed speech needs a teacher to label it")


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    corpus: Annotated[tuple[Corpus, ...], Meta(min_length=1)]
    name: str = ""
    licence: str = "that of its training data"
    lexicon: str | None = None
    seed: Annotated[int, Meta(ge=0)] = 0
    features: Analysis = Analysis()
    augment: Augmentation = Augmentation()
    trees: TreeSettings = TreeSettings()
    model: ModelSettings = ModelSettings()
    neural: NeuralSettings | None = None
    search: dict[str, Any] = {}  # changes to the defaults, which depend on the scorer
    decision: dict[str, Any] = {}

    def runtime_settings(self) -> tuple[SearchSettings, DecisionSettings]:
        search, decision = (NEURAL_SEARCH, NEURAL_DECISION) if self.neural else (SearchSettings(), DecisionSettings())
        return (
            msgspec.convert({**msgspec.to_builtins(search), **self.search}, SearchSettings),
            msgspec.convert({**msgspec.to_builtins(decision), **self.decision}, DecisionSettings),
        )

    def __post_init__(self) -> None:
        self.runtime_settings()
        if self.neural and self.features.rate != RATE:
            raise ValueError(f"the neural scorer needs features.rate = {RATE}")
        if self.model.transform == "lda+mllt" and self.model.dimensions > self.features.spliced_size:
            raise ValueError(f"model.dimensions cannot exceed the {self.features.spliced_size} spliced cepstra")
        if self.model.transform == "deltas" and 3 * self.features.cepstra > MAX_DIMENSIONS:
            raise ValueError(f"with deltas, features.cepstra cannot exceed {MAX_DIMENSIONS // 3}")


def read_recipe(path: Path, data: Path | None = None) -> Recipe:
    """Paths in the result are joined to `data`, or else to the recipe's own folder."""
    recipe = read_toml(path, Recipe)

    def locate(name: str | None) -> str | None:
        return name and str((data or path.parent) / Path(name).expanduser())

    def located(augment: Augmentation) -> Augmentation:
        return replace(augment, noise=locate(augment.noise), rooms=locate(augment.rooms))

    def corpora(given: tuple[Corpus, ...]) -> tuple[Corpus, ...]:
        return tuple(replace(c, manifest=locate(c.manifest), name=c.name or c.manifest) for c in given)

    def encoder(name: str | None) -> str | None:
        return locate(name) if name and Path(locate(name) or "").is_dir() else name

    if neural := recipe.neural:
        neural = replace(
            neural,
            encoder=encoder(neural.encoder),
            teacher=encoder(neural.teacher),
            untranscribed=corpora(neural.untranscribed),
            augment=located(neural.augment),
        )
    return replace(
        recipe,
        name=recipe.name or path.stem,
        corpus=corpora(recipe.corpus),
        lexicon=locate(recipe.lexicon),
        augment=located(recipe.augment),
        neural=neural,
    )
