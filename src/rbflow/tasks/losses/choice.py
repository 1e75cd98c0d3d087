"""Which losses a fit may use, given the settings and the targets."""

from typing import Any

from numpy.typing import NDArray

from rbflow.errors import RBFlowError, setting
from rbflow.settings import TrainSettings
from rbflow.tasks.losses import LOSSES, NumberLoss


def number_losses(
    usual: NumberLoss, y: NDArray[Any], settings: TrainSettings, names: Any
) -> list[NumberLoss]:
    """The candidates, the preferred one first. `names` are those of the rows."""
    kinds = [one for one in LOSSES if issubclass(one, NumberLoss) and not one.usual]
    name, cause = settings.loss, f"{setting('train.loss')} is {settings.loss!r}"
    if settings.quantile:
        if name not in ("auto", "quantile"):
            raise RBFlowError(f"{cause}, which takes no quantile. Set it to 'quantile'.")
        name, cause = "quantile", f"{setting('train.quantile')} is given"
    if name == "auto" and not settings.exposure:
        tried = (one for one in kinds if one.allows(y).all() and one.is_promising(y))
        return [*(one.fit(y, settings) for one in tried), usual]
    kind = next((one for one in kinds if one.name == name), type(usual))
    if name == "auto":
        kind, cause = next(one for one in kinds if one.log_link), "With an exposure"
    elif settings.exposure and not kind.log_link:
        raise RBFlowError(
            f"{cause}, but {setting('train.exposure')} needs a log link. Leave out the exposure, "
            f"or choose among {', '.join(repr(one.name) for one in kinds if one.log_link)}."
        )
    if not (allowed := kind.allows(y)).all():
        row = int(allowed.argmin())
        raise RBFlowError(
            f"{cause}{', so' if name != 'auto' else ','} every target must be {kind.domain}, and "
            f"not all 0. Row {names[row]} has {y[row]:.10g}. Correct it, or change that setting."
        )
    return [kind.fit(y, settings)]
