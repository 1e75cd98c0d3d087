import numpy as np
import pytest
import torch

from rbflow.model.novelty import Novelty

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")


@pytest.mark.parametrize("bounded", [False, True])
@pytest.mark.parametrize("freedom", [1.5, 30])
@pytest.mark.parametrize(("rows", "rate"), [(10, 0.05), (50, 0.002)])
def test_a_rate_too_small_for_the_rows_holds_also_in_a_heavy_tail(rows, rate, freedom, bounded):
    rng, alarms = np.random.default_rng(0), []
    for _ in range(60):
        x = torch.from_numpy(rng.standard_t(freedom, (rows + 2000, 3)).astype(np.float32))
        landmarks = [x[:rows].mean(0, keepdim=True)] * 6
        detector = Novelty.fit(x[:rows], np.arange(rows) % 5, landmarks, rate, bounded)
        scores = detector.scores(x[rows:], x[:rows].numpy(), np.zeros(2000, bool))
        alarms.append((scores > detector.threshold).mean())
    assert np.mean(alarms) <= rate
