"""The `[neural]` table of a recipe."""

from typing import Annotated

from msgspec import Meta, Struct

from stationvoice_tools.augment.environment import Augmentation
from stationvoice_tools.corpus.manifest import Corpus


class NeuralSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """How the encoder is fine-tuned. docs/training.md explains each setting."""

    encoder: str = "openai/whisper-tiny"  # a name on the Hugging Face hub, or a folder
    encoder_licence: str = "MIT"
    layers: Annotated[int, Meta(ge=1, le=32)] | None = None  # keep only the first so many
    learning_rate: Annotated[float, Meta(gt=0, le=0.1)] = 2e-4
    layer_decay: Annotated[float, Meta(ge=0, le=1)] = 0.7  # each layer's rate, as a share of the next one's
    pretrained_share: Annotated[float, Meta(ge=0, le=0.9)] = 0.0  # of the way back to the weights it started from
    silence_bonus: Annotated[float, Meta(ge=-20, le=20)] = 0.0  # added to the score of silence at the end
    batch_seconds: Annotated[float, Meta(ge=8, le=10_000)] = 32.0
    teacher: str | None = None  # a larger encoder, which is fine-tuned first and then distilled
    teacher_copies: Annotated[int, Meta(ge=1, le=1000)] = 4
    teacher_learning_rate: Annotated[float, Meta(gt=0, le=0.1)] = 1e-4
    teacher_weight: Annotated[float, Meta(ge=0, le=100)] = 20.0  # of its scores, where the labels have 1
    untranscribed: tuple[Corpus, ...] = ()  # speech in any language, for the teacher to label
    sequence_weight: Annotated[float, Meta(ge=0, le=100)] = 2.0  # of boosted MMI, beside cross-entropy
    augment: Augmentation = Augmentation()

    def __post_init__(self) -> None:
        if self.untranscribed and not (self.teacher and self.teacher_weight):
            raise ValueError("untranscribed speech needs a teacher to label it")
