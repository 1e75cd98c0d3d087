import numpy as np
from sklearn.metrics import confusion_matrix

from rbflow.views.report.sections.confusion import MAX_CLASSES, Confusion


def test_counts_match_scikit_learns():
    truth, predicted = np.random.default_rng(0).integers(0, 6, (2, 300))

    found = Confusion.of(truth, predicted, 7)

    np.testing.assert_array_equal(found.counts, confusion_matrix(truth, predicted, labels=range(7)))


def test_of_too_many_classes_the_confused_ones_are_kept():
    truth = np.arange(1000)

    found = Confusion.of(truth, np.where(truth == 990, 500, truth), 1000)

    mistakes = [(found.codes[i], found.codes[j]) for i, j, _, _ in found.cells() if i != j]
    assert len(found.codes) == MAX_CLASSES
    assert mistakes == [(990, 500)]
