"""Writing params.yaml, with its comments, so that DVC accepts it.

DVC is stricter than rbflow. It wants every key that dvc.yaml lists, it refuses a date without
quotes, and `dvc exp run -S` takes ??? for a value that has yet to be given, even within quotes.
"""

import io
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML, RoundTripConstructor, RoundTripRepresenter, YAMLError

from rbflow.atomic import atomic_file
from rbflow.pipeline.workspace import Workspace
from rbflow.pipeline.workspace.params import Params, read_yaml


class _Constructor(RoundTripConstructor):
    """Dates stay text, which is written in quotes."""


class _Representer(RoundTripRepresenter):
    """None is written as null."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _Constructor.construct_scalar)
_Representer.add_representer(
    type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
)


def with_changes(text: str, changes: Mapping[str, Any]) -> str:
    """The file's text, with new values for keys such as "train.kernel"."""
    yaml, written = YAML(), io.StringIO()
    yaml.Constructor, yaml.Representer = _Constructor, _Representer
    yaml.width, yaml.preserve_quotes = 10_000, True
    params = yaml.load(text) or {}
    for key, value in changes.items():
        section, _, name = key.rpartition(".")
        (params[section] if section else params)[name] = value
    _pad_question_marks(params)
    yaml.dump(params, written)
    return written.getvalue()


def mend_for_dvc(workspace: Workspace) -> None:
    """Rewrite a params.yaml that DVC would refuse, to the same settings. Leave any other alone."""
    file = workspace.params_file
    try:
        pipeline = read_yaml(workspace.folder / "dvc.yaml")
    except (FileNotFoundError, YAMLError):  # DVC reports a broken one.
        return
    stages = (pipeline or {}).get("stages", {}).values()
    listed = [key for stage in stages for key in stage.get("params") or [] if isinstance(key, str)]
    defaults = Params().flat()
    defaults |= {key.partition(".")[0]: {} for key in defaults if "." in key}
    text = file.read_text(encoding="utf-8")
    given = read_yaml(text) or {}
    absent = [key for key in listed if key in defaults and "." not in key and key not in given]
    mended = with_changes(text, {key: defaults[key] for key in absent})
    if _as_dvc_reads(mended) != _as_dvc_reads(text):
        with atomic_file(file) as scratch:
            scratch.write_bytes(mended.encode())
        what = f"put back {', '.join(dict.fromkeys(absent))}" if absent else "respelled a value"
        print(f"For DVC, {what} in {file.name}. The settings are the same.")


def _as_dvc_reads(text: str) -> str:
    """As text, since NaN is not equal to itself."""
    try:
        return repr(YAML(typ="safe", pure=True).load(text) or {})
    except ValueError as error:  # A date such as 0000-00-00.
        return repr(error)


def _pad_question_marks(values: Any) -> None:
    """Names of columns and words for a missing value are compared without their padding."""
    for key, value in values.items() if isinstance(values, dict) else enumerate(values):
        if isinstance(value, dict | list):
            _pad_question_marks(value)
        elif value == "???":
            values[key] = "??? "
