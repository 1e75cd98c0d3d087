"""A model as one ONNX file, from raw columns or framed pixels to a prediction.

The arithmetic is exported from the modules that Python runs. Text, which torch does not have, is
handled by nodes added before and after them.
"""

import json
import logging
import os
import warnings

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

from rbflow import __version__
from rbflow.atomic import atomic_file
from rbflow.errors import RBFlowError, check_flags
from rbflow.export.inputs import Columns, Pixels
from rbflow.export.outputs import Predictor
from rbflow.model.fitted import Model
from rbflow.nn.modes import standard_modes
from rbflow.tasks import Regression

_FRONTS: dict[str, type[Columns] | type[Pixels]] = {"table": Columns, "image": Pixels}


@standard_modes()
def export_onnx(
    model: Model, path: str | os.PathLike[str], novelty: bool = False, *, include_rows: bool = False
) -> str:
    """Write a model as one ONNX file, which runs without rbflow or PyTorch.

    Parameters
    ----------
    model : Model
        A fitted estimator's `model_`.
    path : str or path-like
        The file to write.
    novelty : bool, default=False
        Add a last output with the novelty score of the model without its examples. The metadata
        has its threshold.
    include_rows : bool, default=False
        Write the file even if the model's centers are the features of training rows, which anyone
        who has the file can then read.

    Returns
    -------
    str
        A description of the file's inputs and outputs, which the file also holds.
    """
    check_flags(novelty=novelty, include_rows=include_rows)
    if not include_rows:
        model.check_shareable("To write them anyway, give include_rows=True or --include-rows.")
    model = model.without_examples(check=False) if novelty else model
    front = _FRONTS[model.encoder.kind](model)
    exported = _traced(Predictor(front, model, novelty), front.samples())
    front.prepend(exported)
    facts, outputs = front.facts(), "Output 'prediction': float64 [n]."
    if not isinstance(model.task, Regression):
        classes = [str(label) for label in model.classes.tolist()]
        _name_the_winner(exported.graph, classes)
        facts = {"classes": classes, **facts}
        outputs = (
            f"Output 'label': string [n].\nOutput 'probabilities': float64 [n, {len(classes)}], in "
            "the order of the metadata's 'classes'."
        )
    if novelty:
        facts["novelty_threshold"] = threshold = model.detector.landmark_threshold
        outputs += f"\nOutput 'novelty': float64 [n]. An input is novel above {threshold:.6g}."
    exported.producer_name, exported.producer_version = "rbflow", __version__
    exported.doc_string = f"{front.usage()}\n{outputs}"
    helper.set_model_props(exported, {key: json.dumps(value) for key, value in facts.items()})
    with atomic_file(path) as scratch:
        scratch.write_bytes(exported.SerializeToString())
    return exported.doc_string


def _traced(module: Predictor, samples: dict[str, Tensor]) -> onnx.ModelProto:
    rows, logger = "n", logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)  # The exporter's remarks concern its own workings.
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module.eval().requires_grad_(False),
                (tuple(samples.values()),),
                input_names=list(samples),
                output_names=module.names,
                dynamic_shapes=(({0: rows},) * len(samples),),
                opset_version=module.front.opset,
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


def _name_the_winner(graph: onnx.GraphProto, classes: list[str]) -> None:
    graph.initializer.append(numpy_helper.from_array(np.array(classes, object), "classes"))
    graph.node.append(helper.make_node("Gather", ["classes", "code"], ["label"]))
    graph.output[0].CopyFrom(helper.make_tensor_value_info("label", TensorProto.STRING, ["n"]))
