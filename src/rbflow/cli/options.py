"""Errors name keys of params.yaml, which commands outside a workspace take as options."""

import re

from rbflow.errors import RBFlowError
from rbflow.pipeline.workspace.params import Params


def with_option(error: RBFlowError, own: dict[str, str], section: str = "") -> RBFlowError:
    """Say how to give the first key in the message: by its `own` option, or else with --set."""
    first, newline, rest = str(error).replace(" in params.yaml", "").partition("\n")
    known = [key for key in Params().flat() if key.startswith(section)]
    named = [key for key in re.findall(r"\w+\.\w+", first) if key in known]
    if named and "--set" not in first and not first.startswith(named[0]):
        first += f" Here, that is {own.get(named[0], f'--set {named[0]}=VALUE')}."
    return type(error)(first + newline + rest)
