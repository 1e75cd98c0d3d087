"""Tables of measurements, beside scikit-learn's models."""

from benchmarks.dense.explanations import faithfulness, suspects
from benchmarks.dense.recipes import centers, textbook
from benchmarks.dense.scores import accuracy

BENCHMARKS = (accuracy, centers, textbook, faithfulness, suspects)
