"""From an ONNX file's inputs to features: each kind of column's nodes, or a CNN in torch."""

from typing import Any, cast

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from rbflow.data.columns.base import UsedColumn, side_by_side
from rbflow.data.encoder import TableEncoder
from rbflow.model.fitted import Model

_DOMAINS = {"ai.onnx.ml": 2, "com.microsoft": 1}


class Columns(nn.Module):
    """Torch starts from the features and from which cells are missing and unseen.

    `prepend` then adds the nodes that make those of the raw cells.
    """

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.encoder, self.statistics = cast(TableEncoder, model.encoder), model.statistics
        self.inputs: dict[str, list[UsedColumn]] = {"numbers": [], "categories": []}
        for column in self.encoder.used:
            self.inputs.setdefault(column.onnx_input, []).append(column)
        self.columns = [column for columns in self.inputs.values() for column in columns]
        # Text needs RegexFullMatch. Without it, older runtimes will do.
        self.opset = 20 if any(column.textual for column in self.columns) else 18
        self.nodes: list[onnx.NodeProto] = []
        parts = [
            type(columns[0]).graph(columns, self.encoder.spelling, self._node, name)
            for name, columns in self.inputs.items()
            if columns
        ]
        features, *masks = side_by_side(self._node, parts)
        places = np.arange(self.encoder.n_features)
        order = np.concatenate([places[self.encoder.groups[c.name]] for c in self.columns])
        made = self._node("Gather", features, order.argsort(), axis=1), *masks
        for source, name in zip(made, self.samples(), strict=True):
            self.nodes.append(helper.make_node("Identity", [source], [name]))

    def _node(self, operator: str, *inputs: Any, outputs: int = 0, **attributes: Any) -> Any:
        """A `Node`. Cast's `to` is the name of a type."""
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        made = [f"cells.{len(self.nodes)}.{k}" for k in range(outputs or 1)]
        if "to" in attributes:
            attributes["to"] = TensorProto.DataType.Value(attributes["to"])
        domain, _, operator = operator.rpartition(".")
        self.nodes.append(helper.make_node(operator, names, made, domain=domain, **attributes))
        return made if outputs else made[0]

    def _constant(self, values: Any) -> Any:
        array = np.asarray(values)
        array = array.astype(object) if array.dtype.kind == "U" else array
        return self._node("Constant", value=numpy_helper.from_array(array))

    def prepend(self, exported: onnx.ModelProto) -> None:
        graph, rest = exported.graph, list(exported.graph.node)
        del graph.node[:], graph.input[:]
        graph.node.extend(self.nodes + rest)
        for name, columns in self.inputs.items():
            if columns:
                kind = TensorProto.STRING if columns[0].textual else TensorProto.DOUBLE
                graph.input.append(helper.make_tensor_value_info(name, kind, ["n", len(columns)]))
        for domain in sorted(_DOMAINS.keys() & {node.domain for node in self.nodes}):
            exported.opset_import.append(helper.make_opsetid(domain, _DOMAINS[domain]))

    def forward(self, features: Tensor, missing: Tensor, unseen: Tensor) -> Tensor:
        return features

    def unfamiliar(self, features: Tensor, missing: Tensor, unseen: Tensor) -> Tensor:
        """`TrainingStatistics.unfamiliar`."""

        def count(cells: Tensor, names: Any) -> Tensor:
            among = np.isin([column.name for column in self.columns], list(names))
            return (cells.float() * torch.from_numpy(among).float()).sum(1)

        found = count(unseen, self.statistics.closed) > 0
        for names, most in self.statistics.blank_rules:
            found = found | (count(missing, names) > most)
        return found

    def samples(self) -> dict[str, Tensor]:
        missing = torch.zeros(2, len(self.columns), dtype=torch.bool)
        features = torch.zeros(2, self.encoder.n_features)
        return {"features": features, "missing": missing, "unseen": missing.clone()}

    def facts(self) -> dict[str, Any]:
        return {name: [column.name for column in some] for name, some in self.inputs.items()}

    def usage(self) -> str:
        return "\n".join(
            f"Input {name!r}: {'string' if columns[0].textual else 'float64'} [n, {len(columns)}], "
            f"{columns[0].onnx_usage}. Columns: "
            + ", ".join(repr(column.name) for column in columns[:40])
            + (f" and the rest of the metadata's {name!r}." if columns[40:] else ".")
            for name, columns in self.inputs.items()
            if columns
        )


class Pixels(nn.Module):
    """`ImageEncoder.transform`, from the squares that `Framing` cuts."""

    opset = 18

    def __init__(self, model: Model) -> None:
        super().__init__()
        encoder: Any = model.encoder
        self.features, self.framing = encoder.module().cpu(), encoder.framing

    def prepend(self, exported: onnx.ModelProto) -> None:
        """The pixels need no nodes before torch's."""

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
