import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from torch import nn

from rbflow.comparison.softmax import train_softmax
from rbflow.data.images import Images
from rbflow.data.images.embedding import fit_encoder
from rbflow.data.images.encoder import ImageEncoder
from rbflow.data.images.manifests import image_digests
from rbflow.data.splits import Split
from rbflow.errors import DivergedError, RBFlowError, RBFlowWarning
from rbflow.nn.devices import to_tensor
from rbflow.nn.distributed import process_group, rank
from rbflow.nn.layered.discriminant import discriminant_projection
from rbflow.nn.vision.joint_training import JointTraining
from rbflow.settings import (
    EmbedSettings,
    FineTuneSettings,
    TrainSettings,
    ValidationSettings,
)
from rbflow.training.data import Plan, Targets, TrainingSet
from rbflow.training.fine_tuning import Tuning
from rbflow.training.fit import fit_model

DIGITS = load_digits(n_class=4)
IMAGES, Y = list(DIGITS.images / 16), DIGITS.target
N = 160
QUICK = FineTuneSettings(epochs=3, mixed_precision=False)


def tiny_cnn():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 8, 3), nn.Tanh(), nn.Conv2d(8, 8, 3), nn.Flatten())


def prepared(cache, module=None, weights="pretrained", y=Y[:N]):
    embed = EmbedSettings("small", weights, image_size=8, precision="float32")
    images = Images(IMAGES[:N], image_digests(IMAGES[:N], cache), cache)
    targets = Targets.of(y, ValidationSettings(), 0)
    return TrainingSet(*fit_encoder(images, embed, module=module), targets, images=images)


def tuned(cache, settings=QUICK, on_epoch=None, *, train=None, **inputs):
    plan = Plan(train=TrainSettings(**{"epochs": 3, **(train or {})}), finetune=settings)
    return fit_model(prepared(cache, **inputs), plan, on_epoch=on_epoch)


def scores(model):
    return model.outputs(model.encoder.transform(IMAGES[N : 2 * N]))


@pytest.fixture
def epochs_run(monkeypatch):
    run, epoch = [], JointTraining._epoch
    monkeypatch.setattr(
        JointTraining, "_epoch", lambda self, model, n: run.append(n) or epoch(self, model, n)
    )
    return run


@pytest.mark.parametrize("kernel", ["gaussian", "quadratic", "thin_plate"])
def test_the_small_cnn_learns_from_scratch(kernel, tmp_path):
    model = tuned(tmp_path, replace(QUICK, epochs=5), train={"kernel": kernel})
    assert (scores(model).argmax(1) == Y[N : 2 * N]).mean() > 0.8
    assert set(model.provenance.history[0]) >= {"loss", "kmeans_loss", "validation_accuracy"}


def test_the_kmeans_weight_tightens_the_clusters(tmp_path):
    loose, tight = (
        tuned(tmp_path, train={"kmeans_weight": w}).provenance.history[-1] for w in (0.0, 5.0)
    )
    assert tight["kmeans_loss"] < 0.8 * loose["kmeans_loss"]


@pytest.mark.parametrize("killed_after", [1, 2])
def test_a_killed_run_resumes_to_the_undisturbed_result(killed_after, tmp_path, epochs_run):
    def kill(record):
        if record["epoch"] == killed_after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tuned(tmp_path / "killed", on_epoch=kill)
    reported = []
    resumed = tuned(tmp_path / "killed", on_epoch=reported.append)
    assert epochs_run == [0, 1, 2]
    undisturbed = tuned(tmp_path / "whole")
    assert reported == undisturbed.provenance.history
    np.testing.assert_array_equal(scores(resumed), scores(undisturbed))


def test_a_checkpoint_serves_only_the_run_that_wrote_it(tmp_path, epochs_run):
    once = replace(QUICK, epochs=1)
    tuned(tmp_path, once)
    tuned(tmp_path, once, train={"false_alarm_rate": 0.2})
    assert len(epochs_run) == 1
    tuned(tmp_path, once, train={"kernel": "linear"})
    tuned(tmp_path, once, y=Y[:N][::-1].copy())
    tuned(tmp_path, replace(once, augment="none"))
    assert len(epochs_run) == 4


def test_only_the_last_blocks_move_when_few_are_unfrozen(tmp_path):
    before = tiny_cnn().state_dict()
    after = tuned(tmp_path, replace(QUICK, unfreeze=1), module=tiny_cnn()).encoder.weights
    assert [name for name in before if not torch.equal(before[name], after[name])] == [
        "2.weight",
        "2.bias",
    ]
    with pytest.raises(RBFlowError, match="at most 2"):
        tuned(tmp_path, replace(QUICK, unfreeze=3), module=tiny_cnn())


def test_training_stops_early_and_keeps_its_best_epoch(tmp_path):
    noise = np.random.default_rng(0).permutation(Y[:N])
    settings = replace(QUICK, epochs=30, patience=2)
    model = tuned(tmp_path, settings, y=noise, train={"calibrate": False})  # No intercepts.
    assert len(model.provenance.history) < 30
    held_out = Split.of(noise).folds() == 0
    right = model.outputs(model.encoder.transform(IMAGES[:N])).argmax(1) == noise
    assert right[held_out].mean() == max(
        epoch["validation_accuracy"] for epoch in model.provenance.history
    )


def test_divergence_is_an_error(tmp_path):
    with pytest.raises(DivergedError, match="Lower learning_rate"):
        tuned(tmp_path, replace(QUICK, learning_rate=1e6))


@pytest.mark.parametrize("module", [None, tiny_cnn()], ids=["scratch", "pretrained"])
def test_the_twin_learns_from_the_very_same_batches(module, tmp_path, monkeypatch):
    seen, pixels = [], JointTraining._pixels

    def spy(self, rows, maps=None):
        if maps is not None:
            seen.append((rows.tolist(), maps.tolist(), self.optimiser.param_groups[0]["lr"]))
        return pixels(self, rows, maps)

    monkeypatch.setattr(JointTraining, "_pixels", spy)
    settings = replace(QUICK, mixed_precision=True)
    tuned(tmp_path, settings, module=module)
    data = prepared(tmp_path, module)
    twin = train_softmax(data, Plan(finetune=settings))
    assert seen[: len(seen) // 2] == seen[len(seen) // 2 :]
    assert not {row for rows, *_ in seen for row in rows} & set(
        np.flatnonzero(data.targets.folds == 0)
    )
    test = Images(IMAGES[N:], image_digests(IMAGES[N:], tmp_path), tmp_path)
    assert (twin.outputs(test).argmax(1) == Y[N:]).mean() > 0.8


def test_two_processes_share_the_work_and_match_one(tmp_path):
    launch = "-m torch.distributed.run --standalone --local-addr=127.0.0.1 --nproc-per-node=2"
    subprocess.run([sys.executable, *launch.split(), __file__, tmp_path], check=True, timeout=300)
    alone = scores(tuned(tmp_path / "alone", module=tiny_cnn(), weights="random"))
    for worker in 0, 1:
        result = np.load(tmp_path / f"{worker}.npz")
        assert result["embedded"] == N  # half of the images, before and after training
        np.testing.assert_allclose(result["scores"], alone, rtol=0.02, atol=0.02)


if __name__ == "__main__":  # a worker of the test above
    folder, counts, embed = Path(sys.argv[1]), [], ImageEncoder.embed
    ImageEncoder.embed = lambda self, images: counts.append(len(images)) or embed(self, images)
    with process_group():
        model = tuned(folder / "cache", module=tiny_cnn(), weights="random")
        np.savez(folder / f"{rank()}.npz", embedded=sum(counts), scores=scores(model))


def test_autoaugment_changes_training_and_repeats_with_the_seed(tmp_path):
    plain, first, again = (
        scores(tuned(tmp_path / str(run), replace(QUICK, epochs=1, augment=augment)))
        for run, augment in enumerate(["shift", "autoaugment", "autoaugment"])
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, plain)


def test_a_pretrained_cnn_starts_under_the_frozen_models_head(tmp_path):
    still = replace(QUICK, epochs=1, learning_rate=1e-9)
    data, train = prepared(tmp_path, tiny_cnn()), TrainSettings(kmeans_weight=0.5)
    network = fit_model(data, Plan(train=train, finetune=still)).network
    fitted = data.targets.folds != 0
    expected = discriminant_projection(
        to_tensor(data.features[fitted]), to_tensor(Y[:N][fitted]), 3
    )
    torch.testing.assert_close(network.first.projection[:, :3].float(), expected, atol=1e-4, rtol=0)
    asked = fit_model(data, Plan(train=replace(train, recipe="refined", epochs=1), finetune=still))
    assert network.first.angular and not asked.network.first.angular


@pytest.mark.filterwarnings("error::rbflow.errors.RBFlowWarning")
def test_fine_tuning_that_spoils_the_features_is_a_finding(tmp_path):
    data, once = prepared(tmp_path, tiny_cnn()), replace(QUICK, epochs=1)
    fit_model(data, Plan(finetune=once))
    with pytest.warns(RBFlowWarning, match="made the model worse"):
        fit_model(data, Plan(finetune=replace(once, learning_rate=3.0)))


def test_a_backbone_with_layer_norm_learns_more_slowly_and_its_head_does_not(tmp_path):
    plain, normed = (
        Tuning(prepared(tmp_path, module), Plan(finetune=QUICK)).budget
        for module in (tiny_cnn(), tiny_cnn().append(nn.LayerNorm(128)))
    )
    assert normed.learning_rate < plain.learning_rate / 10
    assert normed.head_learning_rate == plain.head_learning_rate
