"""Tables as they were exported, beside skrub with LightGBM, and CatBoost.

The peers are the packages skrub, lightgbm and catboost.
"""

from benchmarks.raw.accuracy import tables
from benchmarks.raw.houses import houses
from benchmarks.raw.scale import latency, scale

BENCHMARKS = (tables, houses, latency, scale)
