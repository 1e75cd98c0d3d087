"""What is predicted: how targets are coded, the loss, and how outputs become predictions."""

from rbflow.tasks.classification import Classification

TASKS = {task.name: task for task in (Classification,)}
