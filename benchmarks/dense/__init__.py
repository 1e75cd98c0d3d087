"""Tables of measurements, beside scikit-learn's models."""

from benchmarks.dense.explanations import faithfulness, suspects
from benchmarks.dense.recipes import centers, textbook
from benchmarks.dense.scores import accuracy
from benchmarks.dense.small import further, small

BENCHMARKS = (accuracy, small, further, centers, textbook, faithfulness, suspects)
