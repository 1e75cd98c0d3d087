"""Stage 4: place candidate centers. It knows no kernel, so a new one does not run it again."""

from rbflow.pipeline.dataset import Dataset
from rbflow.pipeline.workspace import Record, Workspace, is_first_worker
from rbflow.pipeline.workspace.params import Params
from rbflow.progress import progress
from rbflow.training.centers import Placement, place_centers


def run(workspace: Workspace, params: Params) -> Record | None:
    data = Dataset.of(workspace)
    has_columns = bool(data.about["columns"])
    placement = place_centers(data.features("train"), data.targets, has_columns, params.plan())
    placement = Placement(
        {name: list(progress(sets, "Placing centers")) for name, sets in placement.sets.items()}
    )
    if not is_first_worker():
        return None
    with workspace.writing("cluster") as folder:
        placement.save(folder / "centers.safetensors")
    counts = " and ".join(f"{len(parts[-1].labels):,}" for parts in placement.sets.values())
    print(f"Placed {counts} centers, for the recipes that start from them")
    return Record()
