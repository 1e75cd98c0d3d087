"""The answers to questions about a model. The peers are the packages shap and dice-ml."""

from benchmarks.questions.alarms import drift, images, segments
from benchmarks.questions.changes import counterfactuals
from benchmarks.questions.rates import rates
from benchmarks.questions.reasons import reasons
from benchmarks.questions.shapley import contributions, growth

BENCHMARKS = (contributions, growth, reasons, counterfactuals, drift, images, segments, rates)
