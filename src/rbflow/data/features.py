"""The interface of an encoder, through which all higher layers see tables and images alike."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL.Image import Image

from rbflow.data.checks import Encoded, TrainingStatistics
from rbflow.data.hashes import Hashes

if TYPE_CHECKING:
    from torch import Tensor

Matrix = NDArray[np.float32]
ENCODERS = {"table": "encoder.TableEncoder", "image": "images.encoder.ImageEncoder"}


@dataclass(frozen=True)
class Roles:
    """The features that are more to a model than a coordinate."""

    blanks: Mapping[int, int] = field(default_factory=dict)  # The flag of one that may be missing.
    signs: Mapping[int, int] = field(default_factory=dict)  # Of the monotone ones.
    trends: Sequence[int] = ()
    exposures: Sequence[int] = ()  # One at most.
    passing: Sequence[int] = ()  # No value of these is novel: they move on with the time.
    dates: Sequence[int] = ()  # No later value of these is.

    @property
    def direct(self) -> list[int]:
        """Those that stay out of the distances."""
        return [*self.signs, *self.trends, *self.exposures]


class Encoder(Protocol):
    """Turns raw inputs into features, and describes features and examples to a person.

    The defaults describe inputs that have neither columns nor pictures.
    """

    kind: ClassVar[str]  # Its key in ENCODERS, and in every table of defaults.
    noun: ClassVar[str]  # What one input is called.

    @property
    def n_features(self) -> int: ...

    def transform(self, X: Any) -> Matrix: ...

    def encode(self, X: Any) -> Encoded:
        """`transform`, with what the features do not show."""
        return Encoded(self.transform(X))

    def statistics(self, mean: NDArray[Any], extremes: NDArray[Any]) -> TrainingStatistics:
        """From the mean (d) and the extremes (2, d) of the training features."""
        return TrainingStatistics()

    def to_dict(self) -> dict[str, Any]: ...

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], **context: Any) -> Self:
        """`context` holds the saved `tensors`, the `device`, and any `backbone` of the user's."""

    def anonymous(self) -> Self:
        """Without the values that few rows share. The features of any input stay the same."""
        return self

    def tensors(self) -> dict[str, "Tensor"]:
        """The part of the saved state that does not belong in JSON."""
        return {}

    @property
    def groups(self) -> dict[str, slice]:
        """The features that each input column makes."""
        return {}

    @property
    def roles(self) -> Roles:
        return Roles()

    @property
    def choices(self) -> dict[str, Any]:
        """What the encoder's "auto" settings became."""
        return {}

    def decode(self, features: NDArray[Any]) -> pd.DataFrame:
        """Features as columns, in the user's units."""
        return pd.DataFrame()

    def as_read(self, X: Any, features: Matrix) -> pd.DataFrame:
        """`decode` of X's features, with whatever the encoding lost put back."""
        return self.decode(features)

    def stored(self, cells: Any, features: Matrix) -> pd.DataFrame:
        """`decode` of some examples' features, with what only their cells hold."""
        return self.decode(features)

    def hashes(self, cells: Any, features: Matrix) -> list[Hashes]:
        """A code of each example in each column."""
        return []

    def kin(self, cells: Any) -> list[NDArray[Any]]:
        """Groupings of the examples whose cells are too alike to vouch for each other."""
        return []

    def steady(self, features: Matrix) -> Matrix:
        """Only the features that a training example gets again when it is encoded."""
        return features

    def title(self, name: Any) -> str:
        """An example's stored name, as a person reads it."""
        return str(name)

    def thumbnail(self, source: Any) -> bytes | None:
        """A small JPEG of one input, or of the example with that stored name."""
        return None

    def views(self, X: Any) -> list[Image]:
        """Each input as the picture that the network sees."""
        return []

    def heat_maps(self, X: Any, pulls: Sequence[Callable[["Tensor"], "Tensor"]]) -> list[Matrix]:
        """How much each pixel of each view raises its `pull` of the (1, d) features, in [0, 1]."""
        return []


def encoder_type(kind: str) -> type[Encoder]:
    """Imported on demand, so that a table model never loads the image libraries."""
    module, _, name = ENCODERS[kind].rpartition(".")
    return getattr(import_module(f"rbflow.data.{module}"), name)
