"""The TOML recipe. docs/training.md explains each setting."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from stationvoice.bundle.format import BUNDLE, locate
from stationvoice.confidence.decision import DecisionSettings
from stationvoice.confidence.features import ConfidenceFeatures
from stationvoice.decoder.isolated import SearchSettings
from stationvoice.features.log_mel import RATE
from stationvoice.features.mfcc import MAX_DIMENSIONS, FeatureConfig
from stationvoice_tools.augment.environment import Augmentation
from stationvoice_tools.corpus.manifest import Corpus
from stationvoice_tools.gmm.settings import ModelSettings, TreeSettings
from stationvoice_tools.io.tables import read_toml
from stationvoice_tools.neural.settings import NeuralSettings
from stationvoice_tools.training.calibration import CalibrationSettings, WordTask
from stationvoice_tools.training.scorer_kinds import GMM, TRANSFORMER, ScorerKind


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    """All the settings of a training run."""

    corpus: Annotated[tuple[Corpus, ...], Meta(min_length=1)]
    name: str = ""
    licence: str = "that of its training data"
    lexicon: str | None = None
    seed: Annotated[int, Meta(ge=0)] = 0
    features: FeatureConfig = FeatureConfig()
    augment: Augmentation = Augmentation()
    trees: TreeSettings = TreeSettings()
    model: ModelSettings = ModelSettings()
    neural: NeuralSettings | None = None
    calibration: CalibrationSettings | None = None
    search: dict[str, Any] = {}  # overrides of the defaults, which depend on the kind of scorer
    decision: dict[str, Any] = {}  # overrides of the fitted or shipped decision

    def search_settings(self) -> SearchSettings:
        """The defaults for this kind of scorer, with the `[search]` overrides."""
        return _overridden(self._kind().search, self.search)

    def decision_settings(self, fitted: DecisionSettings | None = None) -> DecisionSettings:
        """`fitted`, or else the decision of the shipped bundle of this kind, with the `[decision]` overrides."""
        return _overridden(fitted or BUNDLE.read(locate(self._kind().shipped)).model.decision, self.decision)

    def _kind(self) -> ScorerKind[Any]:
        return TRANSFORMER if self.neural else GMM

    def __post_init__(self) -> None:
        self.search_settings()
        self.decision_settings(
            DecisionSettings(ConfidenceFeatures(), temperature=1.0)
        )  # any values check the overrides
        if self.neural and self.features.rate != RATE:
            raise ValueError(f"the neural scorer needs features.rate = {RATE}")
        if self.model.transform == "lda+mllt" and self.model.dimensions > self.features.spliced_size:
            raise ValueError(f"model.dimensions cannot exceed the {self.features.spliced_size} spliced cepstra")
        if self.model.transform == "deltas" and 3 * self.features.cepstra > MAX_DIMENSIONS:
            raise ValueError(f"with deltas, features.cepstra cannot exceed {MAX_DIMENSIONS // 3}")


def _overridden[Settings: Struct](settings: Settings, overrides: dict[str, Any]) -> Settings:
    return msgspec.convert(msgspec.to_builtins(settings) | overrides, type(settings))


def read_recipe(path: Path, data: Path | None = None) -> Recipe:
    """Read and check a recipe. Its paths are joined to `data`, or else to its own folder."""
    recipe = read_toml(path, Recipe)

    def under_data(name: str) -> str:
        return name and str((data or path.parent) / Path(name).expanduser())

    def joined(name: str | None) -> str | None:
        return name and under_data(name)

    def located(augment: Augmentation) -> Augmentation:
        return replace(augment, noise=joined(augment.noise), rooms=joined(augment.rooms))

    def corpora(given: tuple[Corpus, ...]) -> tuple[Corpus, ...]:
        return tuple(replace(c, manifest=joined(c.manifest), name=c.name or c.manifest) for c in given)

    def encoder(name: str | None) -> str | None:
        return joined(name) if name and Path(under_data(name)).is_dir() else name

    if neural := recipe.neural:
        neural = replace(
            neural,
            encoder=encoder(neural.encoder),
            teacher=encoder(neural.teacher),
            untranscribed=corpora(neural.untranscribed),
            augment=located(neural.augment),
        )
    if calibration := recipe.calibration:
        calibration = CalibrationSettings(
            task=tuple(WordTask(under_data(task.manifest), under_data(task.vocabulary)) for task in calibration.task),
            noise=joined(calibration.noise),
            other_speech=tuple(map(under_data, calibration.other_speech)),
            filler_names=joined(calibration.filler_names),
        )
    return replace(
        recipe,
        name=recipe.name or path.stem,
        corpus=corpora(recipe.corpus),
        lexicon=joined(recipe.lexicon),
        augment=located(recipe.augment),
        neural=neural,
        calibration=calibration,
    )
