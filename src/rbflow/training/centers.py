"""Phase 1: candidate sets of centers, for each validation fold and for all training rows."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save
from torch import Tensor

from rbflow.atomic import atomic_file
from rbflow.data.hashes import fingerprints
from rbflow.errors import RBFlowError, setting
from rbflow.nn.devices import resolve_device, to_tensor
from rbflow.nn.distributed import from_first
from rbflow.nn.kmeans import kmeans, nearest_center
from rbflow.nn.threads import threads_for
from rbflow.settings import ClusterSettings
from rbflow.training.data import Plan, Targets

MAX_CENTERS = 20_000
MANY = 1000  # the solve costs rows x centers^2
FEW = 400
# The least and the most of the "few" centers that a stratum gets, and its rows for each.
TABLE_DENSITY, EMBEDDING_DENSITY = (2, 40, 8), (1, 20, 20)
CANDIDATES = 2000  # The rows of a stratum among which central ones are sought.


class Centers(NamedTuple):
    points: Tensor  # (k, d)
    labels: Tensor  # (k), the stratum that each stands for


@dataclass(frozen=True)
class Placement:
    """`sets[name][k]` was placed without the rows of fold k, and `sets[name][-1]` on all rows.

    The names are "few" and "many" when n_centers is "auto", and otherwise "given".
    """

    sets: Mapping[str, Sequence[Centers]]

    def get(self, name: str) -> Sequence[Centers]:
        """The set of that name or, where it was not placed, the only one."""
        return self.sets.get(name) or next(iter(self.sets.values()))

    def save(self, file: str | os.PathLike[str]) -> None:
        tensors = {
            f"{name}.{part:04}.{field}": tensor.contiguous()
            for name, parts in self.sets.items()
            for part, centers in enumerate(parts)
            for field, tensor in centers._asdict().items()
        }
        with atomic_file(file) as scratch:
            scratch.write_bytes(save(tensors))

    @classmethod
    def load(cls, file: str | os.PathLike[str]) -> "Placement":
        tensors = load_file(file)
        sets: dict[str, list[Centers]] = {}
        for key in sorted({key.rpartition(".")[0] for key in tensors}):
            centers = Centers(tensors[f"{key}.points"], tensors[f"{key}.labels"])
            sets.setdefault(key.partition(".")[0], []).append(centers)
        return cls(sets)


def place_centers(
    X: NDArray[np.float32], targets: Targets, has_columns: bool, plan: Plan
) -> Placement:
    """Place centers on the features X, which are a table's or else embeddings."""
    y, folds, settings = targets.strata, targets.folds, plan.cluster
    prints = fingerprints(X)
    if settings.n_centers != "auto":
        _check_count(settings, len(np.unique(prints)))
        names = ["given"]
    # A number has no classes to discriminate, so its embeddings need many centers too.
    elif (has_columns or not targets.task.has_classes) and 2 * (y.max() + 1) <= MANY:
        names = ["few", "many"]
    else:
        names = ["few"]
    x, labels = (to_tensor(array, resolve_device(plan.device)) for array in (X, y))
    n_parts = int(folds.max()) + 2

    def placed(name: str) -> Iterator[Centers]:
        generator = torch.Generator().manual_seed(plan.seed)
        for fold in range(n_parts):  # No row is in the last, which so leaves out none.
            rows = np.flatnonzero(folds != fold)
            groups = [rows[y[rows] == code] for code in np.unique(y[rows])]
            counts = _counts(name, settings, has_columns, groups, prints)
            if settings.classwise and counts.min() > 0 and settings.center_init != "random":
                found = [
                    _points(x, group, count, prints, settings, generator)
                    for group, count in zip(groups, counts, strict=True)
                ]
                codes = np.repeat([y[group[0]] for group in groups], [len(p) for p in found])
                yield Centers(torch.cat(found).cpu(), to_tensor(codes))
            else:
                total = counts.sum() if settings.n_centers == "auto" else settings.n_centers
                points = _points(x, rows, int(total), prints, settings, generator)
                yield Centers(points.cpu(), _majority(points, x[rows], labels[rows]).cpu())

    return Placement({name: _OnDemand(placed(name), n_parts) for name in names})


def central_rows(
    x: Tensor,
    rows: NDArray[np.intp],
    strata: NDArray[np.int64],
    folds: NDArray[np.integer],
    count: int,
    generator: torch.Generator,
) -> NDArray[np.int64]:
    """Up to `count` distinct ones of `rows`, each near a k-means center of its stratum.

    They come from the folds in turn, so that leaving out any one fold leaves most of them.
    """
    groups = []
    for code in np.unique(strata[rows]):
        group = rows[strata[rows] == code]
        group = group[torch.randperm(len(group), generator=generator)[:CANDIDATES].numpy()]
        prints = fingerprints(x[to_tensor(group)].cpu().numpy())
        groups.append(group[np.sort(np.unique(prints, return_index=True)[1])])
    sizes = np.bincount(strata[rows])
    seats = _seats(count, sizes[sizes > 0], np.array([len(group) for group in groups]))
    chosen: list[int] = []
    for group, wanted in zip(groups, seats.tolist(), strict=True):
        candidates = x[to_tensor(group)]
        centers = kmeans(candidates, max(wanted, 1), generator=generator, iterations=8)[:wanted]
        for distances in from_first(torch.cdist(centers, candidates)).cpu().numpy():
            other_fold = folds[group] != len(chosen) % max(folds.max() + 1, 1)
            chosen.append(group[np.lexsort((distances, other_fold, np.isin(group, chosen)))[0]])
    return np.array(chosen, np.int64)


class _OnDemand(Sequence[Centers]):
    """Centers that are placed when first asked for. A recipe that loses asks for few."""

    def __init__(self, placed: Iterator[Centers], length: int) -> None:
        self._placed, self._length = placed, length
        self._ready: list[Centers] = []

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        while len(self._ready) <= (position := range(self._length)[index]):
            with threads_for():
                self._ready.append(next(self._placed))
        return self._ready[position]


def _check_count(settings: ClusterSettings, distinct: int) -> None:
    wanted, name = int(settings.n_centers), setting("cluster.n_centers")
    if wanted > distinct and settings.center_init != "random":
        raise RBFlowError(
            f"{name} is {wanted}, but the training data has only {distinct} distinct rows. "
            f"Set it to at most {distinct}, or to 'auto'."
        )
    if wanted > MAX_CENTERS:
        raise RBFlowError(f"{name} is {wanted:,}, and the limit is {MAX_CENTERS:,}. Lower it.")


def _counts(
    name: str,
    settings: ClusterSettings,
    has_columns: bool,
    groups: list[NDArray[np.intp]],
    prints: NDArray[np.uint64],
) -> NDArray[np.int64]:
    """How many centers each class gets: never more than it has distinct rows."""
    room = np.array([len(np.unique(prints[group])) for group in groups])
    if name == "few":
        least, most, rows_each = TABLE_DENSITY if has_columns else EMBEDDING_DENSITY
        most = min(max(FEW // len(groups), 2 if 2 * len(groups) <= MANY else 1), most)
        wanted = np.minimum(room // rows_each, np.sqrt(room).astype(np.int64))
        return np.minimum(room, np.clip(wanted, min(least, most), most))
    return _seats(MANY if settings.n_centers == "auto" else settings.n_centers, room, room)


def _seats(total: int, sizes: NDArray[np.int64], room: NDArray[np.int64]) -> NDArray[np.int64]:
    """One each, then in proportion to the square root of the size: rare classes need more than
    their share."""
    counts = np.zeros(len(sizes), dtype=np.int64)
    for _ in range(min(total, room.sum())):
        counts[np.where(counts < room, np.sqrt(sizes) / (counts + 1e-9), -1).argmax()] += 1
    return counts


def _points(
    x: Tensor,
    rows: NDArray[np.intp],
    count: int,
    prints: NDArray[np.uint64],
    settings: ClusterSettings,
    generator: torch.Generator,
) -> Tensor:
    if settings.center_init == "random":
        return torch.randn(count, x.shape[1], generator=generator).to(x)
    distinct = to_tensor(rows[np.sort(np.unique(prints[rows], return_index=True)[1])])
    if count >= len(distinct):
        return x[distinct]
    if settings.center_init == "sample":
        return x[distinct[torch.randperm(len(distinct), generator=generator)[:count]]]
    return kmeans(x[rows], int(count), generator=generator)


def _majority(points: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """The commonest class among each center's rows or, if it has none, its nearest row's."""
    counts = torch.zeros(len(points), int(y.max()) + 1, device=x.device)
    counts.index_put_((nearest_center(x, points), y), counts.new_ones(()), accumulate=True)
    return torch.where(counts.any(1), counts.argmax(1), y[nearest_center(points, x)])
