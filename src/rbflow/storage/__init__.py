"""A model as a folder of JSON and safetensors. Loading runs no code from it.

model.json            the format's version, labels, preprocessing, the network's shape, checksums
weights.safetensors   the network, what it knows of each center, the held-out scores, a CNN
examples.safetensors  each training row's features, numeric cells and label, and thumbnails
examples.json         each training row's name, and the texts of its cells

A model without examples lacks the last two.
"""

from rbflow.storage.files import FILES, FORMAT
from rbflow.storage.load import load_model
from rbflow.storage.save import check_replaceable, check_unedited, is_edited, save_model

__all__ = [
    "FILES",
    "FORMAT",
    "check_replaceable",
    "check_unedited",
    "is_edited",
    "load_model",
    "save_model",
]
