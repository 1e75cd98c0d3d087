"""The time and memory of the commands, and the README's picture."""

from benchmarks.pipeline.picture import explanation
from benchmarks.pipeline.scale import embeddings, fit, rows

BENCHMARKS = (fit, rows, embeddings, explanation)
