"""Loss and time against rows, beside LightGBM. Each is one split."""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from time import perf_counter

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks.large.tables import FLIGHTS, FURTHER, split
from benchmarks.mixed.results import top_five
from benchmarks.pages import Table
from benchmarks.peers import lightgbm
from benchmarks.run import Result, Run, timed
from rbflow import RBFClassifier, RBFRegressor


def _measure(model: str, table: str) -> Result:
    s = split(table)
    numbers, found = s.y.dtype.kind == "f", {"rows": len(s.y)}
    if model == "rbflow":
        own, seconds = timed((RBFRegressor if numbers else RBFClassifier)().fit, s.X, s.y)
        predict = own.predict if numbers else own.predict_proba
        found |= {"centers": own.choice_["n_centers"], "top five": top_five(own, s)}
    else:
        predict, seconds = timed(lightgbm, s.X, s.y, 0)
    predicted, predicting = timed(predict, s.X_test)
    loss = (root_mean_squared_error if numbers else log_loss)(s.y_test, predicted)
    return {"loss": loss, "fit": seconds, "predict": predicting} | found


def growth(run: Run) -> pd.DataFrame:
    RBFClassifier().fit(*split(next(iter(FLIGHTS)))[:2])  # The first call pays for lazy imports.
    found = pd.DataFrame(
        run.result(f"{model}, large", table, 0, partial(_measure, model, table))
        for table in run.chosen([*FLIGHTS, *FURTHER])
        for model in ("rbflow", "LightGBM")
    ).set_index("table")
    own, peer = (part for _, part in found.groupby("model", sort=False))
    if own.index.isin(FLIGHTS).all() or not run.tables:
        _draw(run, own[own.index.isin(FLIGHTS)], peer[peer.index.isin(FLIGHTS)])
    columns = {
        "training rows": own["rows"].map("{:,.0f}".format),
        "LightGBM's loss": peer["loss"].map("{:.5g}".format),
        "loss, over LightGBM's": (own["loss"] / peer["loss"]).map("{:.4f}".format),
        "fit, s": own["fit"].map("{:.0f}".format),
        "fit, over LightGBM's": (own["fit"] / peer["fit"]).map("{:.2f}".format),
        "predict, over LightGBM's": (own["predict"] / peer["predict"]).map("{:.2f}".format),
        "centers": own["centers"].map("{:.0f}".format),
        "top five": own["top five"].map("{:.0%}".format),
    }
    return pd.DataFrame(columns)


def _draw(run: Run, own: pd.DataFrame, peer: pd.DataFrame) -> None:
    from matplotlib.figure import Figure

    figure = Figure((8, 3.2), layout="constrained")
    labels = {"loss": "test log loss", "fit": "CPU seconds to fit"}
    for axes, (value, label) in zip(figure.subplots(1, 2), labels.items(), strict=True):
        for name, found, style in ("rbflow", own, "o-"), ("LightGBM", peer, "s--"):
            axes.plot(found["rows"], found[value], style, label=name)
        axes.set(xscale="log", yscale="log" if value == "fit" else "linear", ylabel=label)
        axes.set_xticks(own["rows"], own["rows"].map("{:,.0f}".format))
        axes.set_xlabel("training rows")
        axes.minorticks_off()
        axes.legend(frameon=False)
    figure.savefig(run.picture("benchmarks/rows.png"), dpi=110)


def _alone(table: str, threads: int, copies: int = 1, epochs: int | str = "auto") -> Result:
    """Copies are moved by up to a minute, so that they do not count as one row."""
    torch.set_num_threads(threads)
    X, y, *_ = split(table)
    if copies > 1:
        X, y = (
            pd.concat([X] * copies, ignore_index=True)[:1_000_000],
            np.tile(y, copies)[:1_000_000],
        )
        X["sched_dep_time"] += np.random.default_rng(0).random(len(X))
    start = perf_counter()
    RBFClassifier(epochs=epochs).fit(X, y)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return {"rows": len(y), "seconds": perf_counter() - start, "GB": peak / 1e9}


def _in_new_process(*arguments: object) -> Result:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_alone, *arguments).result()  # type: ignore[arg-type]


def memory(run: Run) -> Table:
    """The peak of a whole process. More epochs would take no more memory."""
    cases = {"military": ("military", 1), "flights, repeated": ("flights, 240,000", 1, 5, 2)}
    found = {name: _in_new_process(*arguments) for name, arguments in cases.items()}
    return [
        {"table": name, "training rows": f"{one['rows']:,}", "peak memory, GB": f"{one['GB']:.1f}"}
        for name, one in found.items()
    ]


def threads(run: Run) -> Table:
    one, two = (_in_new_process("flights, 76,000", count)["seconds"] for count in (1, 2))
    return [{"one thread, s": f"{one:.0f}", "two, s": f"{two:.0f}", "ratio": f"{two / one:.2f}"}]


def rate(run: Run) -> Table:
    """The steps of the largest network, against a product of two large square matrices."""
    from rbflow.nn.exemplar.curves import CurveEmbedding
    from rbflow.nn.exemplar.gradients import Gradients, Penalties
    from rbflow.nn.exemplar.network import ExemplarNetwork

    members, k, size, n = 5, 256, 32, 1024
    x = torch.randn(k + n, 8, generator=torch.Generator().manual_seed(0))
    embedding = CurveEmbedding.spanning(x, 128, 4, members, size, 1.0, torch.Generator())
    network = ExemplarNetwork(embedding.sizes, k, 2)
    network.embedding = embedding
    gradients, square = Gradients(network, x[:k], Penalties(0, 0, 0)), torch.randn(2000, 2000)
    given = x[k:], ~network.present, lambda outputs: outputs.square().sum()
    step = min(timed(gradients, *given)[1] for _ in range(100))
    peak = 2 * len(square) ** 3 / min(timed(torch.mm, square, square)[1] for _ in range(5))
    # The logits and the outputs, forward and twice backward, and likewise the maps and the curves.
    products = 3 * k * n * (2 * size + 4) + (k + n) * 8 * 4 * (3 * size + 2 * 128)
    reached = 2 * members * products / step
    figures = {"a step, GFLOP/s": f"{reached / 1e9:.0f}", "a large product": f"{peak / 1e9:.0f}"}
    return [figures | {"share": f"{reached / peak:.0%}"}]
