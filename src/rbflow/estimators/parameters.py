"""The parameters that the estimators share, and what their docstrings say."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from inspect import signature
from textwrap import indent
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T", bound=type)


@dataclass(repr=False, eq=False, kw_only=True)
class Parameters:
    """The constructor that a dataclass gets only stores its arguments, as scikit-learn asks."""

    recipe: str = "auto"
    center_init: str = "kmeans"
    classwise: bool = True
    rank: int | str = "auto"
    projection: int | str | None = "auto"
    width: float | str = "auto"
    shared_width: bool | str = "auto"
    n_layers: int = 1
    solve: bool | str = "auto"
    ridge: float | str = "auto"
    refine: bool | str = "auto"
    output_init: str = "class"
    epochs: int | str = "auto"
    batch_size: int | str = "auto"
    learning_rate: float | str = "auto"
    weight_decay: float | str = "auto"
    noise: float | str = "auto"
    kmeans_weight: float | str = "auto"
    class_weight: str | Mapping[Any, float] | None = None
    costs: Mapping[Any, Any] | None = None
    calibrate: bool = True
    false_alarm_rate: float = 0.05
    n_folds: int | str = "auto"
    validation_fraction: float = 0.2
    random_state: int | np.random.RandomState | None = 0
    device: str = "auto"
    verbose: bool = False


_PARAMETERS = """
n_centers : int or "auto"
    The total number of centers.
kernel : {"auto", "gaussian", "inverse_quadratic", "quadratic", "linear", "thin_plate"}
    The function from a distance to an activation.
metric : {"auto", "euclidean", "diagonal", "full", "local"}
    The form of the learned distance. "local" gives each center its own.
recipe : {"auto", "exemplar", "voting", "refined", "solved", "discriminant"}
    How the network is fitted. "auto" tries those that the other parameters allow. "exemplar" is
    for tables, and its centers are training rows. So are those of "voting", which is for short
    tables of classes. "discriminant" is for classes.
center_init : {"kmeans", "sample", "random"}
    Centers start at k-means centers, at training examples, or at standard normal draws.
classwise : bool
    Place centers within each class, or each range of a number, and not over all examples at once.
rank : int, "full" or "auto"
    The rank of the term that the local metric adds to each center's diagonal.
projection : int, None or "auto"
    The dimensions of a shared linear map before the metric. None is no map.
width : float or "auto"
    The starting width s. For exp(-beta r^2), s = 1 / sqrt(2 beta).
shared_width : bool or "auto"
    Whether all centers have one width.
n_layers : int
    The number of stacked RBF layers.
solve : bool or "auto"
    Solve for the output layer in closed form.
ridge : float or "auto"
    The penalty of that solution. 0 gives the pseudo-inverse.
refine : bool or "auto"
    Train the centers, widths, metric and weights by gradient descent.
output_init : {"class", "random"}
    Without a solution, each center's weight starts at its own target, or at random.
epochs : int or "auto"
    The most epochs of gradient descent.
batch_size : int, "full" or "auto"
    The number of examples in one step.
learning_rate : float or "auto"
    The learning rate at the peak of the schedule.
schedule : {"one_cycle", "constant"}
    How the learning rate changes during training.
weight_decay : float or "auto"
    The strength of weight decay.
noise : float or "auto"
    Gaussian noise on the features during refinement, in standard deviations.
patience : int or None
    Stop after this many epochs without a gain on validation examples. None never stops early.
kmeans_weight : float or "auto"
    The weight of the k-means loss, which pulls examples and centers together.
class_weight : "balanced", mapping or None
    For a classifier, the weight of each class in the decision. A class that a mapping leaves out
    weighs 1. The probabilities stay calibrated.
costs : mapping or None
    For a classifier, the cost of missing each class, as in ``{"bad": 5}``, or of each mistake, as
    in ``{"bad": {"good": 5}}``. Others cost 1. `predict` gives the class of least expected cost.
calibrate : bool
    Calibrate a classifier's probabilities on validation examples.
false_alarm_rate : float
    The share of ordinary inputs that are flagged as novel. It is lower, and only far inputs are
    flagged, with fewer validation examples than 1 / rate.
n_folds : int or "auto"
    The number of validation folds. 1 is a holdout, and 0 is no validation.
validation_fraction : float
    The size of a holdout.
scaling : {"auto", "zscore", "none"}
    How numbers are scaled. "auto" takes z-scores, with guards against extreme values.
keep : sequence of str
    Columns to use although they look like ids or personal data, or do not seem to help.
drop : sequence of str
    Columns to leave out.
categorical : sequence of str
    Columns whose numbers are categories.
text : sequence of str
    Columns of free text, which are then used whether or not they seem to help.
images : sequence of str
    Columns of images: paths, bytes or PIL images. Paths that end as an image's do are found.
time : str, "auto" or None
    The column that puts the rows in time order. The latest rows then validate, and the time enters
    as a trend. "auto" takes a date in whose order the rows are. None is for independent rows.
group : str, "auto" or None
    The column whose equal values are never split between fitting and validation. "auto" takes an
    id that repeats, unless the rows are in time order. None is for independent rows.
monotonic_cst : mapping, sequence or None
    1 for a column of numbers that may only raise the prediction, and -1 for one that may only lower
    it, as in ``{"Income": -1}``. For two classes, that is the probability of the second.
loss : {"auto", "squared_error", "poisson", "gamma", "tweedie", "quantile"}
    Poisson, gamma and Tweedie have a log link. For skewed targets that are never negative, "auto"
    chooses between Poisson and squared error by validation.
quantile : float or None
    The quantile to predict, between 0 and 1. The loss "quantile" takes None for the median.
tweedie_power : float
    The power of the Tweedie loss, between 1 and 2.
exposure : str or None
    The column that multiplies the prediction, such as the years insured. It implies a log link.
backbone : str, path-like or torch.nn.Module
    A timm name, "torchvision:NAME", a weights file or "small". The CNN-RBF estimators also take a
    module, which is copied.
weights : "pretrained", "random" or path-like
    The CNN's starting weights.
image_size : int or "auto"
    The side, in pixels, of the square that the CNN sees. "auto" is the backbone's own, and 224 for
    the default backbone.
precision : {"auto", "float32"}
    "auto" embeds in bfloat16 where the hardware has it.
fine_tune : bool or "auto"
    Train the CNN too. "auto" does so if it is untrained, or if `unfreeze` is a number.
unfreeze : int or "all"
    How many of the CNN's last blocks to train.
augment : {"auto", "none", "shift", "crop", "autoaugment"}
    Random changes to the images during fine-tuning.
flip : bool or "auto"
    Mirror images at random during fine-tuning.
mixed_precision : bool or "auto"
    Fine-tune in half precision. "auto" does so where the hardware has it.
cache : path-like or None
    A folder for embeddings and checkpoints. With one, another fit does not embed the images again,
    and a killed fit resumes.
random_state : int, RandomState or None
    The seed. On one machine and number of threads, the same seed gives the same model. On CUDA,
    PyTorch adds some sums in any order, so fine-tuning does not repeat exactly.
device : str
    "cpu", "cuda" or "cuda:N". "auto" is CUDA where there is one.
verbose : bool
    Show progress bars during `fit`.
"""
_ATTRIBUTES = """
centers_ : ndarray of shape (n_centers, n_features)
    The centers, as encoded features. `prototypes` has them in a table's own units.
choice_ : dict
    What each "auto" became.
split_ : str
    How the rows were split for validation, and why.
history_ : list of dict
    The losses of each epoch.
novelty_threshold_ : float
    The score of `novelty` above which an input is novel.
model_ : Model
    The fitted model, which `rbflow.export.export_onnx` takes.
"""


def documented(estimator: T) -> T:
    """Fill `{parameters}` in a docstring from the signature, with defaults, and `{attributes}`."""
    entries = {m[1]: m for m in re.finditer(r"(?m)^(\w+) : .*((?:\n    .*)+)", _PARAMETERS)}
    parameters = "\n".join(
        entries[name][0].replace("\n", f", default={part.default!r}\n".replace("'", '"'), 1)
        for name, part in signature(estimator).parameters.items()
    )
    texts = {"parameters": parameters, "attributes": _ATTRIBUTES.strip()}
    estimator.__doc__ = re.sub(
        r"( *)\{(\w+)\}", lambda m: indent(texts[m[2]], m[1]), estimator.__doc__ or ""
    )
    return estimator
