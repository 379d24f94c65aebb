"""Decode and resize every image once, into a few shard files."""

from mrid.images.pack import pack_images
from mrid.params.schema import Params
from mrid.sources.stored import load_image_files
from mrid.training.start_from import equalizes_all
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    pack_images(
        load_image_files(workspace.source),
        workspace.images,
        params.images.size,
        max_unreadable=params.data.max_unreadable,
        workers=params.runtime.workers,
        resume_folder=workspace.state("pack_images"),
        equalize_all=equalizes_all(params, workspace),
    )
