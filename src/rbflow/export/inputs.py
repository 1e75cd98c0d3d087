"""From an ONNX file's inputs to features: the encoders, written again in torch."""

from itertools import zip_longest
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from rbflow.data.columns.categories import CategoryColumn
from rbflow.data.columns.numbers import LARGEST_FEATURE, NumberColumn
from rbflow.data.encoder import TableEncoder
from rbflow.data.tables.values import missing_numbers
from rbflow.export.categories import BLANK, UNSEEN
from rbflow.model.fitted import Model


class Columns(nn.Module):
    """`TableEncoder.transform`, from numbers and from each category's place among its column's."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.encoder = encoder = cast(TableEncoder, model.encoder)
        self.habits = model.habits
        self.numbers = [column for column in encoder.used if isinstance(column, NumberColumn)]
        self.categories = [column for column in encoder.used if isinstance(column, CategoryColumn)]
        scales = [
            (c.median, c.scale.origin, c.scale.knee or 0, c.scale.mean, c.scale.std)
            for c in self.numbers
        ]
        self.scales = torch.tensor(scales, dtype=torch.float64).reshape(-1, 5).T.contiguous()
        words = missing_numbers(encoder.spelling)
        codes = [[*words, *column.codes] for column in self.numbers]
        self.codes = torch.tensor(list(zip_longest(*codes, fillvalue=np.nan)), dtype=torch.float64)
        pairs = [(j, slot) for j, c in enumerate(self.categories) for slot in range(c.width)]
        self.slots = torch.tensor(pairs, dtype=torch.long).reshape(-1, 2).T.contiguous()
        # `forward` makes every number, every missing-value flag, then every category's flag.
        made = [(c.name, k) for k in (0, 1) for c in self.numbers]
        made += [(self.categories[j].name, slot) for j, slot in pairs]
        place = {feature: position for position, feature in enumerate(made)}
        self.order = torch.tensor([place[c.name, k] for c in encoder.used for k in range(c.width)])

    def forward(self, *inputs: Tensor) -> Tensor:
        parts = []
        if self.numbers:
            median, origin, knee, mean, std = self.scales
            missing = self._missing(inputs[0])
            values = torch.where(missing, median, inputs[0])
            z = (values - origin) / torch.where(knee > 0, knee, 1)
            asinh = z.sign() * (z.abs() + (z * z + 1).sqrt()).log()  # Runtimes lack it in float64.
            scaled = (torch.where(knee > 0, asinh, values) - mean) / std
            parts += [scaled.float().clamp(-LARGEST_FEATURE, LARGEST_FEATURE), missing.float()]
        if self.categories:
            column, slot = self.slots
            parts.append((_unblanked(inputs[-1]).index_select(1, column) == slot).float())
        return torch.cat(parts, 1).index_select(1, self.order)

    def unfamiliar(self, *inputs: Tensor) -> Tensor:
        """`Habits.unfamiliar`."""
        missing, names = [], [name for some in self.facts().values() for name in some]
        found = torch.zeros_like(inputs[0][:, 0], dtype=torch.bool)
        if self.numbers:
            missing.append(self._missing(inputs[0]))
        if self.categories:
            missing.append(inputs[-1] >= BLANK + UNSEEN)
            closed = torch.tensor([column.name in self.habits.closed for column in self.categories])
            found = found | (((inputs[-1] == UNSEEN) & closed).float().sum(1) > 0)
        for some, most in self.habits.blank_rules:
            counted = torch.from_numpy(np.isin(names, some)).float()
            found = found | ((torch.cat(missing, 1).float() * counted).sum(1) > most)
        return found

    def _missing(self, numbers: Tensor) -> Tensor:
        missing = numbers.isnan()
        for codes in self.codes.unbind():
            missing = missing | (numbers == codes)
        return missing

    def samples(self) -> dict[str, Tensor]:
        inputs = {
            "numbers": torch.zeros(2, len(self.numbers), dtype=torch.float64),
            "slots": torch.zeros(2, len(self.categories), dtype=torch.long),
        }
        return {name: sample for name, sample in inputs.items() if sample.numel()}

    def facts(self) -> dict[str, Any]:
        return {
            "numbers": [column.name for column in self.numbers],
            "categories": [column.name for column in self.categories],
        }

    def usage(self) -> str:
        kinds = {
            "numbers": "float64 [n, {}], unscaled, NaN where missing, dates as days since 1970, "
            "durations as seconds",
            "categories": "string [n, {}], as text, with '' for a missing value",
        }
        return "\n".join(
            f"Input {name!r}: {kinds[name].format(len(columns))}. Columns: "
            + ", ".join(map(repr, columns[:40]))
            + (f" and the rest of the metadata's {name!r}." if columns[40:] else ".")
            for name, columns in self.facts().items()
            if columns
        )


def _unblanked(slots: Tensor) -> Tensor:
    return torch.where(slots >= BLANK + UNSEEN, slots - BLANK, slots)


class Pixels(nn.Module):
    """`ImageEncoder.transform`, from the squares that `Framing` cuts."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        encoder: Any = model.encoder
        self.features, self.framing = encoder.module().cpu(), encoder.framing

    def forward(self, pixels: Tensor) -> Tensor:
        return self.features(pixels.float().permute(0, 3, 1, 2) / 255)

    def unfamiliar(self, pixels: Tensor) -> Tensor:
        return torch.zeros_like(pixels[:, 0, 0, 0], dtype=torch.bool)

    def samples(self) -> dict[str, Tensor]:
        size = self.framing.size
        return {"pixels": torch.zeros(2, size, size, 3, dtype=torch.uint8)}

    def facts(self) -> dict[str, Any]:
        return self.framing.facts

    def usage(self) -> str:
        size = self.framing.size
        return f"Input 'pixels': uint8 [n, {size}, {size}, 3], in RGB. {self.framing.instructions}"
