"""Training a backbone and its head together, with checkpoints, on one device or several."""

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.parallel import DistributedDataParallel

from rbflow.atomic import atomic_file
from rbflow.errors import DivergedError, RBFlowError, setting
from rbflow.nn.distributed import all_sum, from_first, rank, shard, world_size
from rbflow.nn.layered.network import RBFNetwork
from rbflow.nn.modes import seeded
from rbflow.nn.refine import Epoch, one_cycle
from rbflow.nn.vision.augment import Augmentation, auto_augment, warp
from rbflow.nn.vision.backbones import Backbone
from rbflow.nn.vision.inference import as_pixels, best_layout, has_bfloat16
from rbflow.progress import progress


@dataclass(frozen=True)
class Budget:
    """`batch_size` counts the images of all workers. `unfreeze` None is the whole backbone."""

    epochs: int
    batch_size: int
    learning_rate: float
    head_learning_rate: float
    weight_decay: float = 0.0
    unfreeze: int | None = None
    augmentation: Augmentation = Augmentation()  # noqa: RUF009 (it is frozen)
    mixed_precision: bool = False
    patience: int | None = None
    seed: int = 0


@dataclass(frozen=True)
class Examples:
    """`read` gives the (n, size, size, 3) bytes of some rows, such as those of `training`."""

    name: str  # changes whenever the pixels do
    read: Callable[[Sequence[int]], NDArray[np.uint8]]
    y: Tensor
    weights: Tensor
    training: Tensor
    validation: Tensor
    losses: Callable[[Tensor, Tensor], Tensor]


class JointModel(nn.Module):
    """A backbone under an RBF network, or under an ordinary linear layer."""

    mean: Tensor

    def __init__(self, backbone: Backbone, mean: Tensor, head: RBFNetwork | nn.Linear) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head
        self.register_buffer("mean", mean.clone())

    def embed(self, pixels: Tensor) -> Tensor:
        return self.backbone(pixels).float() - self.mean

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Scores, and the k-means loss."""
        embedding = self.embed(pixels)
        if isinstance(self.head, RBFNetwork):
            return self.head.scores_and_kmeans_loss(F.normalize(embedding))
        return self.head(embedding).float(), embedding.new_zeros(())


class JointTraining:
    """AdamW on the rows' loss + kmeans_weight * k-means loss, on a one-cycle schedule.

    Each epoch's randomness comes from the seed and its number alone, so a resumed run repeats an
    undisturbed one. A pretrained backbone keeps its batch-norm statistics: small batches would
    spoil them, and the centers were placed under them.
    """

    def __init__(
        self,
        model: JointModel,
        examples: Examples,
        budget: Budget,
        device: torch.device,
        kmeans_weight: float = 0.0,
    ) -> None:
        self.model, self.examples, self.budget = model, examples, budget
        self.device, self.kmeans_weight = device, kmeans_weight
        self.layout = best_layout(model.backbone)
        _unfreeze(model.backbone, budget.unfreeze)
        model.to(device, memory_format=self.layout)  # type: ignore[call-overload]
        free = [weight for weight in model.backbone.parameters() if weight.requires_grad]
        groups = [
            ([w for w in free if w.ndim > 1], budget.learning_rate, budget.weight_decay),
            ([w for w in free if w.ndim <= 1], budget.learning_rate, 0.0),
            (list(model.head.parameters()), budget.head_learning_rate, 0.0),
        ]
        self.optimiser = torch.optim.AdamW(
            [{"params": part, "peak": peak, "weight_decay": decay} for part, peak, decay in groups],
            fused=True,
        )
        old_card = device.type == "cuda" and not has_bfloat16(device)
        self.half = torch.float16 if old_card else torch.bfloat16
        self.scaler = torch.GradScaler(device.type, enabled=budget.mixed_precision and old_card)

    def run(
        self,
        checkpoint: Path,
        on_epoch: Callable[[Epoch], None] | None = None,
        after_warm_up: Callable[[], None] | None = None,
    ) -> list[Epoch]:
        """Train, from `checkpoint` if it exists, and leave the model at its best epoch.

        `after_warm_up` may set the head afresh, in place, between the first two epochs.
        """
        history, best = self._resume(checkpoint)
        report = on_epoch or (lambda record: None)
        for record in history:
            report(record)
        shared: nn.Module = self.model
        if world_size() > 1:
            shared = DistributedDataParallel(self.model, static_graph=True)
        while not self._finished(history):
            if len(history) == 1 and after_warm_up:
                after_warm_up()
                for weight in self.model.head.parameters():
                    from_first(weight.data)
                    self.optimiser.state.pop(weight, None)
            history.append(self._epoch(shared, len(history)) | self._validate())
            if _best(history) is history[-1]:
                best = {name: value.clone() for name, value in self.model.state_dict().items()}
            self._save(checkpoint, history, best)
            report(history[-1])
        self.model.load_state_dict(best)
        return history

    @torch.no_grad()
    def embed(self, rows: Tensor) -> Tensor:
        """The centered embeddings of `rows`, unaugmented. Workers share the work."""
        self.model.eval()
        embeddings = torch.zeros(len(rows), len(self.model.mean), device=self.device)
        mine, step = shard(len(rows)), self.budget.batch_size
        for start in range(mine.start, mine.stop, step):
            batch = slice(start, min(start + step, mine.stop))
            with self._precision():
                embeddings[batch] = self.model.embed(self._pixels(rows[batch]))
        return all_sum(embeddings)

    def _epoch(self, shared: nn.Module, epoch: int) -> Epoch:
        budget, examples = self.budget, self.examples
        generator = torch.Generator().manual_seed(budget.seed * 100_003 + epoch)
        order = examples.training[torch.randperm(len(examples.training), generator=generator)]
        # Leftover rows are spread over the batches: batch norm cannot take a batch of one.
        batches = order.tensor_split(max(len(order) // max(budget.batch_size, 2 * world_size()), 1))
        self.model.train(not self.model.backbone.blueprint.pretrained)
        totals = torch.zeros(2, device=self.device)
        with seeded(generator.initial_seed() * world_size() + rank(), self.device):  # for dropout
            for step, rows in enumerate(progress(batches, f"Epoch {epoch + 1}/{budget.epochs}")):
                factor = one_cycle((epoch + step / len(batches)) / budget.epochs)
                for group in self.optimiser.param_groups:
                    group["lr"] = group["peak"] * factor
                totals += self._step(shared, rows, generator)
        loss, spread = (all_sum(totals) / len(order)).tolist()
        for buffer in self.model.buffers():
            from_first(buffer)
        finite = torch.stack([weight.isfinite().all() for weight in self.model.parameters()]).all()
        if not (math.isfinite(loss + spread) and finite):
            raise DivergedError(
                f"Fine-tuning diverged in epoch {epoch + 1}. No model was kept. Lower "
                f"{setting('finetune.learning_rate')} (now {budget.learning_rate:g})."
            )
        record = {"epoch": epoch + 1, "loss": loss}
        return (
            record | {"kmeans_loss": spread} if isinstance(self.model.head, RBFNetwork) else record
        )

    def _step(self, shared: nn.Module, rows: Tensor, generator: torch.Generator) -> Tensor:
        """One update. Gives both losses, summed over this worker's rows."""
        size, whole, mine = self.model.backbone.blueprint.size, len(rows), shard(len(rows))
        augmentation, rows = self.budget.augmentation, rows[mine]
        maps = augmentation.draw(whole, size, generator)[mine]
        pixels = self._pixels(rows, maps)
        if augmentation.policy:
            seeds = torch.randint(2**31, (whole,), generator=generator)[mine]
            pixels.copy_(auto_augment(pixels, augmentation.policy, seeds))
        with self._precision():
            scores, spread = shared(pixels)
        loss, spread = self._losses(scores, rows).sum(), spread * len(rows)
        # DistributedDataParallel averages the workers' gradients, and their shares may differ.
        objective = (loss + self.kmeans_weight * spread) * world_size() / whole
        self.optimiser.zero_grad()
        self.scaler.scale(objective).backward()
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return torch.stack([loss, spread]).detach()

    @torch.no_grad()
    def _validate(self) -> Epoch:
        rows, head = self.examples.validation, self.model.head
        if not len(rows):
            return {}
        embeddings = self.embed(rows)
        scores = head(F.normalize(embeddings) if isinstance(head, RBFNetwork) else embeddings)
        if self.examples.y.is_floating_point():  # A number has no accuracy.
            return {"validation_loss": float(from_first(self._losses(scores, rows).mean()))}
        right = (scores.argmax(1).cpu() == self.examples.y[rows]).double()
        weights = self.examples.weights[rows].double()
        accuracy = (right @ weights) / weights.sum().clamp(min=1e-12)
        figures = torch.stack([self._losses(scores, rows).mean().cpu().double(), accuracy])
        names = "validation_loss", "validation_accuracy"
        return dict(zip(names, from_first(figures).tolist(), strict=True))

    def _pixels(self, rows: Tensor, maps: Tensor | None = None) -> Tensor:
        pixels = as_pixels(self.examples.read(rows.tolist()), self.device)
        if maps is not None:
            pixels = warp(pixels, maps.to(self.device, non_blocking=True))
        return pixels.contiguous(memory_format=self.layout)

    def _losses(self, scores: Tensor, rows: Tensor) -> Tensor:
        y = self.examples.y[rows].to(self.device, non_blocking=True)
        weights = self.examples.weights[rows].to(self.device, non_blocking=True)
        return self.examples.losses(scores.float(), y) * weights

    def _precision(self) -> torch.autocast:
        """Within any other autocast block, cached casts of the weights would outlive a step."""
        enabled = self.budget.mixed_precision
        return torch.autocast(self.device.type, self.half, enabled, cache_enabled=False)

    def _finished(self, history: list[Epoch]) -> bool:
        """Out of epochs, or `patience` of them have improved neither accuracy nor loss."""
        patience = self.budget.patience
        if patience and history and "validation_loss" in history[-1]:
            least_loss = min(history, key=lambda epoch: epoch["validation_loss"])
            if len(history) - max(_best(history)["epoch"], least_loss["epoch"]) >= patience:
                return True
        return len(history) >= self.budget.epochs

    def _save(self, checkpoint: Path, history: list[Epoch], best: dict[str, Tensor]) -> None:
        if rank() == 0:
            needed = () if self._finished(history) else _RESUMED
            parts = {name: getattr(self, name).state_dict() for name in needed}
            encoded = io.BytesIO()  # torch would report a full disk as a fault of its own.
            torch.save({**parts, "history": history, "best": best}, encoded)
            with atomic_file(checkpoint) as scratch:
                scratch.write_bytes(encoded.getbuffer())

    def _resume(self, checkpoint: Path) -> tuple[list[Epoch], dict[str, Tensor]]:
        # Workers that do not all see the file must all start again, or they would fall out of step.
        if all_sum(torch.tensor(int(checkpoint.exists()))) < world_size():
            return [], {}
        saved = torch.load(checkpoint, map_location=self.device, weights_only=True)
        for name in saved.keys() & _RESUMED:
            getattr(self, name).load_state_dict(saved[name])
        return saved["history"], saved["best"]


_RESUMED = ("model", "optimiser", "scaler")


def _best(history: list[Epoch]) -> Epoch:
    """The most accurate epoch, then the one of least loss. Without validation rows, the last."""
    if "validation_loss" not in history[-1]:
        return history[-1]
    return max(history, key=lambda e: (e.get("validation_accuracy", 0), -e["validation_loss"]))


def _unfreeze(backbone: Backbone, n_blocks: int | None) -> None:
    blocks = backbone.blocks()
    if n_blocks is not None and n_blocks > len(blocks):
        raise RBFlowError(
            f"{setting('finetune.unfreeze')} must be 'all' or at most {len(blocks)}, the number "
            f"of blocks in {backbone.blueprint.name}; got {n_blocks}."
        )
    backbone.requires_grad_(n_blocks is None)
    for block in blocks[-n_blocks:] if n_blocks else []:
        block.requires_grad_(True)
