import numpy as np
import pytest
from scipy.stats import ttest_rel
from sklearn.metrics import mean_gamma_deviance, mean_pinball_loss, mean_poisson_deviance

from rbflow.comparison.scorers import Numbers, Predictions
from rbflow.tasks.losses.gamma import Gamma
from rbflow.tasks.losses.poisson import Poisson
from rbflow.tasks.losses.quantile import Quantile

Y, OWN, OTHER = np.random.default_rng(0).gamma(3, size=(3, 200))


@pytest.mark.parametrize(
    ("kind", "oracle", "first"),
    [(Poisson, mean_poisson_deviance, 1), (Gamma, mean_gamma_deviance, 2)],
)
def test_a_chosen_deviance_leads_on_the_rows_that_have_one(kind, oracle, first):
    y = np.r_[-5, 0, Y[2:]]
    scorer = Numbers(y, loss=kind.fit(Y), chose=True)
    mine, theirs = (
        np.array([oracle(y[[i]], p[[i]]) for i in range(first, 200)]) for p in (OWN, OTHER)
    )

    scores, test = (
        scorer.scores(Predictions(OWN)),
        scorer.leads(Predictions(OWN), Predictions(OTHER)),
    )

    assert scores["measure"] == "deviance" and scores["deviance"] == pytest.approx(mine.mean())
    assert test["rbf_lead"] == pytest.approx(theirs.mean() - mine.mean())
    assert test["p_value"] == pytest.approx(ttest_rel(mine, theirs).pvalue)


def test_rmse_leads_unless_a_loss_was_chosen_and_some_row_has_its_measure():
    added, none = Numbers(Y, loss=Poisson.fit(Y)), Numbers(-Y, loss=Poisson.fit(Y), chose=True)

    assert added.main == none.main == "rmse"
    assert added.scores(Predictions(OWN))["deviance"] == pytest.approx(
        mean_poisson_deviance(Y, OWN)
    )
    assert "deviance" not in none.scores(Predictions(OWN))


def test_a_quantile_has_a_pinball_loss_and_a_coverage_but_no_rmse():
    scores = Numbers(Y, loss=Quantile(0, 1, 0.9), chose=True).scores(Predictions(OWN))

    assert scores["pinball"] == pytest.approx(mean_pinball_loss(Y, OWN, alpha=0.9))
    assert scores["coverage"] == np.mean(Y <= OWN) and not {"rmse", "r2"} & set(scores)
