"""Stage 3: run the CNN over the images. A table's features are ready, and stay where they are."""

from rbflow.pipeline.workspace import Record, Workspace, is_first_worker
from rbflow.pipeline.workspace.params import Params


def run(workspace: Workspace, params: Params) -> Record | None:
    if workspace.kind == "image":
        return _embed_images(workspace, params)
    workspace.output_of("prepare")
    with workspace.writing("embed") as folder:
        (folder / "none").write_bytes(b"The features of a table are in ../prepare.\n")
    return Record()


def _embed_images(workspace: Workspace, params: Params) -> Record | None:
    import numpy as np

    from rbflow.data.images.embedding import encode_images, fit_encoder
    from rbflow.pipeline.dataset import ImageDataset, features_file

    data = ImageDataset(workspace.output_of("prepare"), workspace)
    settings = params.located_embed(workspace.locate)
    encoder, train = fit_encoder(
        data.images("train"),
        settings,
        seed=params.seed,
        device=params.compute.device,
        high_rate=params.finetune.high_rate,
    )
    test = encode_images(encoder, data.images("test"))
    if not is_first_worker():
        return None
    with workspace.writing("embed") as folder:
        encoder.save(folder)
        np.save(features_file(folder, "train"), train)
        np.save(features_file(folder, "test"), test)
    plan = encoder.blueprint
    print(f"{plan.name} at {plan.size} pixels gives {encoder.n_features:,} features an image")
    return Record(choices=encoder.choices)
