"""What is predicted: how targets are coded, the loss, and how outputs become predictions."""

from rbflow.tasks.base import Task
from rbflow.tasks.classification import Classification
from rbflow.tasks.regression import Regression

TASKS: dict[str, type[Task]] = {task.name: task for task in (Classification, Regression)}
