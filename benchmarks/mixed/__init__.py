"""Tables of numbers, categories and missing values, beside gradient boosting.

The peers are the packages lightgbm, catboost, interpret-core and pytabkit.
`mapie` needs that package.
"""

from benchmarks.mixed.accuracy import ablation, classes, neural, numbers, stability, threads
from benchmarks.mixed.coverage import intervals, mapie, sets

BENCHMARKS = (classes, numbers, neural, intervals, sets, mapie, ablation, stability, threads)
