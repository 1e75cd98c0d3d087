"""Image models beside softmax heads, and their edits, novelty and suspects.

`suspects` needs the package cleanlab.
"""

from benchmarks.images.backbones import choice, heads, pets, splits
from benchmarks.images.editing import adding, digits, novelty, shots, suspects
from benchmarks.images.explanations import faithfulness
from benchmarks.images.speed import embedding
from benchmarks.images.training import ablation, cifar, fashion, paper

BENCHMARKS = (
    *(choice, heads, pets, splits, embedding, faithfulness),
    *(fashion, cifar, ablation, paper),
    *(adding, shots, novelty, digits, suspects),
)
