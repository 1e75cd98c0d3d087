"""The result of a question. Whatever shows one reads only these parts, so no two can disagree."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import ClassVar, Self

import pandas as pd

from rbflow.inspection.display import notebook
from rbflow.inspection.display.charts import Bars, Chart
from rbflow.inspection.display.tables import Table


class Answer(ABC):
    @abstractmethod
    def frame(self) -> pd.DataFrame:
        """Its numbers, unrounded."""

    @abstractmethod
    def text(self) -> list[str | Table]:
        """Its sentences and tables, in the order of reading."""

    @abstractmethod
    def chart(self) -> Chart | Bars: ...

    def charts(self) -> list[Chart | Bars]:
        """All of them, if it takes several."""
        return [self.chart()]

    def _repr_html_(self) -> str:
        return notebook.html(self.text())


@dataclass(frozen=True, eq=False)
class FrameAnswer(Answer):
    """One that the estimators give as a DataFrame, with its other fields in `attrs`."""

    table: pd.DataFrame

    question: ClassVar[str]

    def frame(self) -> pd.DataFrame:
        frame = self.table.copy(deep=False)
        frame.attrs |= {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        frame.attrs["answer"] = self.question
        return frame

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """The user may have filtered or sorted its rows."""
        return cls(frame, *(frame.attrs[field.name] for field in fields(cls)[1:]))
