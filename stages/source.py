"""Check the data and fingerprint it. Runs on every `dvc repro`; later stages rerun only if their part changed."""

from mrid.console import say
from mrid.params.schema import PHANTOM, Params
from mrid.plugins import columns_by_stage
from mrid.privacy import as_private_as
from mrid.project.privacy import close_folders, ignore_named_data, refuse_loose_data
from mrid.sources.lexicon import copy_lexicon, find_lexicon
from mrid.sources.load import load_dataset
from mrid.sources.own_columns import store_own_columns
from mrid.sources.stored import store_source
from mrid.text.vocabulary import Vocabulary
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    vocabulary = Vocabulary.read(find_lexicon(params.data, workspace.project))
    if params.evaluate.chexbert:
        vocabulary.observations.require_chexberts()
    ignore_named_data(workspace.project, params)
    dataset = load_dataset(params.data, workspace.project, workspace.phantom, cache=workspace.state("source"))
    if params.data.path != PHANTOM:
        refuse_loose_data(workspace.project, dataset.source)
        close_folders(workspace, params, dataset.source)
    dataset.require_split(params.evaluate.split)
    with as_private_as(workspace.data):
        stamps = dataset.comparison_stamps
        store_source(workspace.source, dataset.source, dataset.files, stamps, vocabulary.is_frontal_chest)
        store_own_columns(workspace, dataset.source, columns_by_stage(params, workspace.root))
    copy_lexicon(params.data, workspace)
    say(dataset.found.description)
