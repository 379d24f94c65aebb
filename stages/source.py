"""Check the data and fingerprint it. Runs on every `dvc repro`; later stages rerun only if their part changed."""

from mrid.console import say
from mrid.params.schema import PHANTOM, Params
from mrid.privacy import as_private_as
from mrid.project import paths
from mrid.project.privacy import close_folders, ignore_named_data, refuse_loose_data
from mrid.sources.lexicon import copy_lexicon, find_lexicon
from mrid.sources.load import load_dataset
from mrid.sources.stored import store_source
from mrid.text.vocabulary import Vocabulary


def main(params: Params) -> None:
    lexicon = find_lexicon(params.data, paths.project_root())
    vocabulary = Vocabulary.read(lexicon)
    if params.evaluate.chexbert:
        vocabulary.observations.require_chexberts()
    ignore_named_data(paths.project_root(), params)
    dataset = load_dataset(params.data, paths.project_root(), paths.PHANTOM, cache=paths.state_folder("source"))
    if params.data.path != PHANTOM:
        refuse_loose_data(paths.project_root(), dataset.source)
        close_folders(paths.project_root(), params, dataset.source)
    dataset.require_split(params.evaluate.split)
    with as_private_as(paths.SOURCE.parent):
        stamps = dataset.comparison_stamps
        store_source(paths.SOURCE, dataset.source, dataset.files, stamps, vocabulary.is_frontal_chest)
    copy_lexicon(lexicon, paths.LEXICON)
    say(dataset.found.description)
