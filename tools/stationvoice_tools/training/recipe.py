"""The TOML recipe. docs/training.md explains each setting."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from stationvoice.bundle.format import BUNDLE, locate
from stationvoice.confidence.decision import DecisionSettings
from stationvoice.decoder.isolated import SearchSettings
from stationvoice.features.log_mel import RATE
from stationvoice.features.mfcc import MAX_DIMENSIONS, FeatureConfig
from stationvoice_tools.augment.environment import Augmentation
from stationvoice_tools.corpus.manifest import Corpus
from stationvoice_tools.gmm.settings import ModelSettings, TreeSettings
from stationvoice_tools.io.tables import read_toml
from stationvoice_tools.neural.settings import NeuralSettings
from stationvoice_tools.training.scorer_kinds import GMM, TRANSFORMER


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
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
    search: dict[str, Any] = {}  # changes to the defaults, which depend on the scorer
    decision: dict[str, Any] = {}

    def runtime_settings(self) -> tuple[SearchSettings, DecisionSettings]:
        kind = TRANSFORMER if self.neural else GMM
        search, decision = kind.search, BUNDLE.read(locate(kind.shipped)).model.decision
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

    def joined(name: str | None) -> str | None:
        return name and str((data or path.parent) / Path(name).expanduser())

    def located(augment: Augmentation) -> Augmentation:
        return replace(augment, noise=joined(augment.noise), rooms=joined(augment.rooms))

    def corpora(given: tuple[Corpus, ...]) -> tuple[Corpus, ...]:
        return tuple(replace(c, manifest=joined(c.manifest), name=c.name or c.manifest) for c in given)

    def encoder(name: str | None) -> str | None:
        return joined(name) if name and Path(joined(name) or "").is_dir() else name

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
        lexicon=joined(recipe.lexicon),
        augment=located(recipe.augment),
        neural=neural,
    )
