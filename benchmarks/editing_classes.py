"""Five breeds are added to a model of the other pets."""

from collections import defaultdict
from functools import cache
from time import process_time

import numpy as np
from editing_pets import Pets, Table, class_means, softmax
from sklearn.preprocessing import normalize

from rbflow import CNNRBFClassifier
from rbflow.model.fitted import Model
from rbflow.training.editing import add

SETS = 4


@cache
def without(pets: Pets, breeds: tuple[str, ...]) -> Model:
    return pets.fit(pets.train[~np.isin(pets.y[pets.train], breeds)])


def adding(pets: Pets) -> Table:
    """The times are those of the first five breeds, from image files and with no cache."""
    test, truth, figures = pets.embedded(pets.test), pets.y[pets.test], []
    for breeds in pets.fives(SETS):
        new = pets.train[np.isin(pets.y[pets.train], breeds)]
        model = add(without(pets, tuple(breeds)), pets.embedded(new), pets.y[new])
        covered = model.sets(pets.features(model, pets.test), 0.9)
        covered = covered[range(len(truth)), model.task.encode(truth)]
        alarms = model.novelty(test) > model.detector.threshold
        figures.append([np.mean(hits) for hits in (model.predict(test) == truth, covered, alarms)])
    breeds = pets.fives(SETS)[0]
    new = pets.train[np.isin(pets.y[pets.train], breeds)]
    start = process_time()
    whole = CNNRBFClassifier(pets.backbone).fit(pets.paths[pets.train], pets.y[pets.train])
    fit_seconds, accuracy = process_time() - start, np.mean(whole.model_.predict(test) == truth)
    edited, start = whole._adopt(without(pets, tuple(breeds))), process_time()
    edited.add(pets.paths[new], pets.y[new])
    names = "after adding", "coverage of 90% sets", "false alarms"
    return [
        {"trained on all": f"{100 * accuracy:.1f}"}
        | {name: f"{100 * x:.1f}" for name, x in zip(names, np.mean(figures, 0), strict=True)}
        | {"time, over that of training": f"{(process_time() - start) / fit_seconds:.2f}"}
    ]


def shots(pets: Pets) -> Table:
    table, truth = [], pets.y[pets.test]
    for count in 1, 5, 20:
        figures = defaultdict(list)
        for seed, breeds in enumerate(pets.fives(SETS)):
            order = np.random.default_rng(seed).permutation(pets.train)
            new = np.concatenate([order[pets.y[order] == breed][:count] for breed in breeds])
            model = add(without(pets, tuple(breeds)), pets.embedded(new), pets.y[new])
            X, y, test = (
                model.examples.features,
                model.examples.labels,
                pets.features(model, pets.test),
            )
            answers = {
                "rbflow": model.outputs(test).argmax(1),
                "nearest class mean": (test @ normalize(class_means(X, y)).T).argmax(1),
                "softmax": softmax(X, y, class_weight="balanced").predict(test),
            }
            for name, codes in answers.items():
                right = model.classes[codes] == truth
                figures[name].append([right.mean(), right[np.isin(truth, breeds)].mean()])
        means = {name: 100 * np.mean(found, 0) for name, found in figures.items()}
        table.append(
            {"examples a new breed": count}
            | {name: f"{every:.1f} ({new:.1f})" for name, (every, new) in means.items()}
        )
    return table
