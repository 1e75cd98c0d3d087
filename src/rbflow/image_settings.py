"""The settings for images, shared by CNNRBFClassifier and params.yaml. See docs/photos.md."""

from dataclasses import dataclass
from typing import Literal

from rbflow.settings import Auto, Settings


@dataclass(frozen=True)
class EmbedSettings(Settings):
    """The CNN. `weights` is "pretrained", "random" or a file."""

    backbone: str = "auto"
    weights: str = "pretrained"
    image_size: int | Auto = "auto"
    precision: Literal["auto", "float32"] = "auto"

    positive = ("image_size",)


@dataclass(frozen=True)
class FineTuneSettings(Settings):
    """The budget for training the CNN, which the RBF head and its softmax twin both get."""

    enabled: bool | Auto = "auto"
    epochs: int | Auto = "auto"
    batch_size: int | Auto = "auto"
    learning_rate: float | Auto = "auto"
    weight_decay: float = 0.05
    unfreeze: int | Literal["all"] = "all"
    augment: Literal["auto", "none", "shift", "crop"] = "auto"
    flip: bool | Auto = "auto"
    mixed_precision: bool | Auto = "auto"
    patience: int | None = 5

    positive = ("epochs", "batch_size", "learning_rate", "unfreeze", "patience")

    def applies(self, pretrained: bool) -> bool:
        """Whether the CNN is trained. By default, if it is untrained or `unfreeze` is a count."""
        return not pretrained or self.unfreeze != "all" if self.enabled == "auto" else self.enabled
