"""Tables of numbers, categories and missing values, beside gradient boosting.

The peers are the packages lightgbm, catboost and interpret-core. `mapie` needs that package.
"""

from benchmarks.mixed.accuracy import ablation, classes, numbers, stability, threads
from benchmarks.mixed.coverage import intervals, mapie, sets

BENCHMARKS = (classes, numbers, intervals, sets, mapie, ablation, stability, threads)
