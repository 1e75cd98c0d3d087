"""A model as one ONNX file, from raw columns or framed pixels to a prediction.

The arithmetic is exported from the modules that Python runs. Text, which torch does not have, is
handled by nodes added before and after them.
"""

import copy
import json
import logging
import os
import warnings
from typing import Any

import numpy as np
import onnx
import pandas as pd
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from rbflow import __version__
from rbflow.atomic import atomic_file
from rbflow.data.tables.cells import MISSING_WORDS
from rbflow.encoders.table.columns import LARGEST_FEATURE, CategoryColumn, NumberColumn
from rbflow.encoders.table.encoder import TableEncoder
from rbflow.errors import RBFlowError
from rbflow.model.fitted import Model
from rbflow.tasks import Regression, Task

_OPSET = 18


def export_onnx(model: Model, path: str | os.PathLike[str]) -> str:
    """Write a model as one ONNX file, which runs without rbflow or PyTorch.

    Parameters
    ----------
    model : Model
        A fitted estimator's `model_`.
    path : str or path-like
        The file to write.

    Returns
    -------
    str
        A description of the file's inputs and outputs, which the file also holds.
    """
    front = _FRONTS[model.encoder.kind](model.encoder)
    predictor = _Predictor(front, copy.deepcopy(model.network).cpu(), model.task)
    numbers = isinstance(model.task, Regression)
    exported = _traced(predictor, front.samples(), "prediction" if numbers else "probabilities")
    if "slots" in front.samples():
        _read_categories(exported, front)
    facts, outputs = front.facts(), "Output 'prediction': float64 [n]."
    if not numbers:
        classes = [str(label) for label in model.classes.tolist()]
        _name_the_winner(exported.graph, classes)
        facts = {"classes": classes, **facts}
        outputs = (
            f"Output 'label': string [n].\nOutput 'probabilities': float64 [n, {len(classes)}], in "
            "the order of the metadata's 'classes'."
        )
    exported.producer_name, exported.producer_version = "rbflow", __version__
    exported.doc_string = f"{front.usage()}\n{outputs}"
    helper.set_model_props(exported, {key: json.dumps(value) for key, value in facts.items()})
    with atomic_file(path) as scratch:
        scratch.write_bytes(exported.SerializeToString())
    return exported.doc_string


class _Columns(nn.Module):
    """`TableEncoder.transform`, from numbers and from each category's place among its column's."""

    def __init__(self, encoder: TableEncoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.numbers = [column for column in encoder.used if isinstance(column, NumberColumn)]
        self.categories = [column for column in encoder.used if isinstance(column, CategoryColumn)]
        scales = [
            (c.median, c.scale.origin, c.scale.knee or 0, c.scale.mean, c.scale.std)
            for c in self.numbers
        ]
        self.scales = torch.tensor(scales, dtype=torch.float64).reshape(-1, 5).T.contiguous()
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
            missing = inputs[0].isnan()
            values = torch.where(missing, median, inputs[0])
            z = (values - origin) / torch.where(knee > 0, knee, 1)
            asinh = z.sign() * (z.abs() + (z * z + 1).sqrt()).log()  # Runtimes lack it in float64.
            scaled = (torch.where(knee > 0, asinh, values) - mean) / std
            parts += [scaled.float().clamp(-LARGEST_FEATURE, LARGEST_FEATURE), missing.float()]
        if self.categories:
            column, slot = self.slots
            parts.append((inputs[-1].index_select(1, column) == slot).float())
        return torch.cat(parts, 1).index_select(1, self.order)

    def samples(self) -> dict[str, Tensor]:
        inputs = {
            "numbers": torch.zeros(2, len(self.numbers), dtype=torch.float64),
            "slots": torch.zeros(2, len(self.categories), dtype=torch.long),
        }
        return {name: sample for name, sample in inputs.items() if sample.numel()}

    def slots_of(self, column: CategoryColumn) -> dict[str, int]:
        """The known categories, and the usual words for a missing value, with their features."""
        missing = sorted({spelled for word in MISSING_WORDS for spelled in (word, word.upper())})
        texts = list(
            dict.fromkeys(
                [*column.categories, *column.rare, *missing, *self.encoder.spelling.missing]
            )
        )
        # ONNX cannot trim text, and files often have a space beside each separator.
        texts = [padded for t in texts for padded in (t, f" {t}", f"{t} ", f" {t} ")]
        slots = column.slots(pd.Series(texts), self.encoder.spelling)
        return dict(zip(texts, slots.tolist(), strict=True))

    def facts(self) -> dict[str, Any]:
        return {
            "numbers": [column.name for column in self.numbers],
            "categories": [column.name for column in self.categories],
        }

    def usage(self) -> str:
        kinds = {
            "numbers": "float64 [n, {}], unscaled, NaN where missing, dates as days since 1970",
            "categories": "string [n, {}], spelled as in training, with '' for a missing value",
        }
        return "\n".join(
            f"Input {name!r}: {kinds[name].format(len(columns))}. Columns: "
            + ", ".join(map(repr, columns[:40]))
            + (f" and the rest of the metadata's {name!r}." if columns[40:] else ".")
            for name, columns in self.facts().items()
            if columns
        )


class _Pixels(nn.Module):
    """`ImageEncoder.transform`, from the squares that `Framing` cuts."""

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.features, self.framing = encoder.module().cpu(), encoder.framing

    def forward(self, pixels: Tensor) -> Tensor:
        return self.features(pixels.float().permute(0, 3, 1, 2) / 255)

    def samples(self) -> dict[str, Tensor]:
        size = self.framing.size
        return {"pixels": torch.zeros(2, size, size, 3, dtype=torch.uint8)}

    def facts(self) -> dict[str, Any]:
        framing = self.framing
        side = int(framing.size / framing.crop_fraction)
        return {"shorter_side": side, "size": framing.size, "interpolation": framing.interpolation}

    def usage(self) -> str:
        return (
            "Input 'pixels': uint8 [n, {size}, {size}, 3], in RGB. Scale an image's shorter side "
            "to {shorter_side} ({interpolation}), and keep the middle {size} x {size}."
        ).format(**self.facts())


_FRONTS: dict[str, Any] = {"table": _Columns, "image": _Pixels}


class _Predictor(nn.Module):
    def __init__(self, front: nn.Module, network: nn.Module, task: Task) -> None:
        super().__init__()
        self.front, self.network = front, network
        # A tensor, since the exporter would round Python's numbers to float32.
        units = (task.origin, task.unit) if isinstance(task, Regression) else ()
        self.units = torch.tensor(units, dtype=torch.float64)

    def forward(self, inputs: tuple[Tensor, ...]) -> Tensor:
        outputs = self.network(self.front(*inputs).double())
        if len(self.units):
            return self.units[0] + self.units[1] * outputs[:, 0]
        return outputs.softmax(1)


def _traced(module: nn.Module, samples: dict[str, Tensor], output: str) -> onnx.ModelProto:
    rows, logger = torch.export.Dim("n"), logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)  # The exporter's remarks concern its own workings.
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module.eval().requires_grad_(False),
                (tuple(samples.values()),),
                input_names=list(samples),
                output_names=[output],
                dynamic_shapes=(({0: rows},) * len(samples),),
                opset_version=_OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise RBFlowError(f"torch cannot export this model to ONNX: {cause}") from error
    finally:
        logger.setLevel(level)
    exported = program.model_proto  # type: ignore[union-attr]
    for node in exported.graph.node:
        del node.metadata_props[:]  # Stack traces, with the paths of the exporting machine.
    return exported


def _read_categories(exported: onnx.ModelProto, front: _Columns) -> None:
    """Put an input of text in place of the input 'slots'."""
    graph, count = exported.graph, len(front.categories)
    texts, slots = ([f"{name}.{j}" for j in range(count)] for name in ("categories", "slots"))
    nodes = [helper.make_node("Split", ["categories"], texts, axis=1, num_outputs=count)]
    for column, text, slot in zip(front.categories, texts, slots, strict=True):
        table = front.slots_of(column)
        lookup: Any = {"keys_strings": list(table), "values_int64s": list(table.values())}
        nodes.append(
            helper.make_node("LabelEncoder", [text], [slot], domain="ai.onnx.ml", **lookup)
        )
    nodes.append(helper.make_node("Concat", slots, ["slots"], axis=1))
    for position, node in enumerate(nodes):
        graph.node.insert(position, node)
    graph.input[-1].name = "categories"
    graph.input[-1].type.tensor_type.elem_type = TensorProto.STRING
    exported.opset_import.append(helper.make_opsetid("ai.onnx.ml", 2))


def _name_the_winner(graph: onnx.GraphProto, classes: list[str]) -> None:
    graph.initializer.append(numpy_helper.from_array(np.array(classes, object), "classes"))
    graph.node.append(helper.make_node("ArgMax", ["probabilities"], ["code"], axis=1, keepdims=0))
    graph.node.append(helper.make_node("Gather", ["classes", "code"], ["label"]))
    graph.output.insert(0, helper.make_tensor_value_info("label", TensorProto.STRING, ["n"]))
