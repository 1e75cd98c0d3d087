"""What the mere passing of time changes in a row's features, which is no drift."""

from dataclasses import replace

import numpy as np

from rbflow.data.columns.base import Part, UsedColumn
from rbflow.data.features import Matrix
from rbflow.model.fitted import Model


def calendar_parts(model: Model, column: UsedColumn) -> list[Part]:
    """A date's position and cycles, but not the time since another date."""
    if column.name != model.structure.time and not column.calendar:
        return []
    return column.parts[:-1] if column.partner else column.parts


class Undated:
    """It gives all rows the same dates, so that no distance between them depends on those."""

    def __init__(self, model: Model) -> None:
        self.places = [
            model.encoder.groups[column.name].start + feature
            for column in getattr(model.encoder, "used", ())
            for part in calendar_parts(model, column)
            for feature in range(column.width)[part.features]
            if feature not in column.blanks
        ]
        self.usual, self.model = model.summary.mean_features[self.places], model
        if self.places:
            examples, detector = model.stored_examples, model.detector
            self.model = replace(
                model,
                stored_examples=examples and replace(examples, features=self(examples.features)),
                detector=replace(detector, landmarks=self(detector.landmarks)),
            )

    def __call__(self, features: Matrix) -> Matrix:
        if self.places:
            (features := np.array(features))[:, self.places] = self.usual
        return features
