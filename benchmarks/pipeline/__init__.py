"""The time and memory of the commands, and the manual's pictures."""

from benchmarks.pipeline.live_page import app, screenshot
from benchmarks.pipeline.picture import explanation
from benchmarks.pipeline.scale import embeddings, fit, rows

BENCHMARKS = (fit, rows, embeddings, explanation, app, screenshot)
