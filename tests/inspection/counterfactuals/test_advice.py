import numpy as np

from rbflow.inspection.counterfactuals import counterfactual
from rbflow.inspection.counterfactuals.changes import ADVISED


def test_advice_clears_the_boundary_or_else_just_reaches_it(known):
    model, X = known.fit(2), known.draw(200, 3).query("income < 60")
    X = X[np.abs(model.probabilities(model.encode(X).features)[:, 1] - 0.3) < 0.15][:3]

    def chances(margin):
        found = counterfactual(model, X, "mid", "income", margin)
        return model.probabilities(model.encode(found).features)[:, 1]

    assert len(X) == 3 and np.allclose(chances(0), 0.505, atol=0.005)
    assert np.allclose(chances(ADVISED), 0.606, atol=0.006)
    assert chances(1000).tolist() == chances(0).tolist()
