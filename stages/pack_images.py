"""Decode and resize every image once, into a few shard files."""

from mrid.images.pack import pack_images
from mrid.params.schema import Params
from mrid.project import paths
from mrid.project.start_from import equalizes_all
from mrid.sources.stored import load_image_files


def main(params: Params) -> None:
    pack_images(
        load_image_files(paths.SOURCE),
        paths.IMAGES,
        params.images.size,
        max_unreadable=params.data.max_unreadable,
        workers=params.runtime.workers,
        resume_folder=paths.state_folder("pack_images"),
        equalize_all=equalizes_all(params),
    )
