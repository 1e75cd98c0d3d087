"""Training the CNN: Fashion-MNIST from scratch, CIFAR-10 from ImageNet, and the ablation."""

from benchmarks.images.sets import cifar_set, fashion_set, mean_and_spread
from benchmarks.pages import Table
from benchmarks.run import Run
from rbflow.settings import EmbedSettings, FineTuneSettings

# Amirian and Schwenker (2020), on CIFAR-10. Their Inception is version 2.
PUBLISHED = {"efficientnet_b0": 97.5, "inception_v3": 97.7, "resnet50": 94.2}
ABLATIONS = {
    "the method: k-means, lambda 0.3, quadratic": {},
    "centers at random training images": {"center_init": "sample"},
    "centers drawn from a standard normal": {"center_init": "random"},
    "lambda 0": {"kmeans_weight": 0.0},
    "Gaussian kernel": {"kernel": "gaussian"},
}


def fashion(run: Run) -> Table:
    images = fashion_set(run)
    model, softmax = images.rbf(), images.softmax(EmbedSettings(), FineTuneSettings())
    sizes = {"centers": len(model.centers_), "epochs": len(model.history_)}
    return [sizes | images.compared(model, softmax)]


def cifar(run: Run) -> Table:
    images, backbone, table = cifar_set(run, 4000), {"backbone": "resnet18", "image_size": 64}, []
    for seed in run.seeds:
        model = images.rbf(**backbone, fine_tune=True, epochs=3, random_state=seed)
        softmax = images.softmax(EmbedSettings(**backbone), FineTuneSettings(epochs=3), seed)
        table.append({"seed": seed} | images.compared(model, softmax))
    heads = "RBF head", "softmax head"
    means = {head: mean_and_spread([float(row[head]) / 100 for row in table]) for head in heads}
    return [*table, {"seed": "mean", **means}]


def paper(run: Run) -> Table:
    """The paper's backbones, fine-tuned under AutoAugment."""
    images, table = cifar_set(run), []
    for name, published in PUBLISHED.items():
        model = images.rbf(backbone=name, fine_tune=True, augment="autoaugment")
        softmax = images.softmax(EmbedSettings(name), FineTuneSettings(augment="autoaugment"))
        row = {"backbone": name} | images.compared(model, softmax)
        table.append(row | {"the paper": published})
    return table


def ablation(run: Run) -> Table:
    images, table = fashion_set(run, 8000), []
    for name, change in ABLATIONS.items():
        models = [images.rbf(n_centers=30, epochs=6, random_state=s, **change) for s in run.seeds]
        table.append(
            {
                "variant": name,
                "accuracy": mean_and_spread(list(map(images.accuracy, models))),
                "retrieval mAP": mean_and_spread(list(map(images.retrieval, models))),
            }
        )
    return table
