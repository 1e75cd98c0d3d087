"""The RBF head beside softmax on many splits of the pets, since one cannot tell them apart."""

from pathlib import Path

import numpy as np
from images_pets import mean_and_spread
from images_training import Table, Task
from sklearn.model_selection import StratifiedShuffleSplit

from rbflow.data.images.manifests import list_images
from rbflow.settings import EmbedSettings

SPLITS = 20


def splits(data: Path, cache: Path) -> Table:
    manifest, table = list_images(data / "pets", cache), []
    paths, y = manifest["path"].to_numpy(), np.unique(manifest["label"], return_inverse=True)[1]
    halves = StratifiedShuffleSplit(SPLITS, test_size=0.5, random_state=0)
    for backbone in "resnet18", "resnet50":
        right = []
        for train, test in halves.split(paths, y):
            task = Task(list(paths[train]), y[train], list(paths[test]), y[test], cache)
            rbf = task.predictions(task.rbf(backbone=backbone))
            softmax = task.softmax(EmbedSettings(backbone), None).argmax(1)
            right.append([np.mean(labels == task.test_y) for labels in (rbf, softmax)])
        ours, theirs = np.transpose(right)
        lead = ours - theirs
        table.append(
            {
                "backbone": backbone,
                "RBF": mean_and_spread(ours),
                "softmax": mean_and_spread(theirs),
                "RBF's lead": mean_and_spread(lead),
                "ahead, level, behind": ", ".join(
                    str(np.sum(np.sign(lead) == sign)) for sign in (1, 0, -1)
                ),
            }
        )
    return table
