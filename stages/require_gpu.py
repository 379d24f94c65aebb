"""Stop a run that asks for a GPU and has none, before hours of packing and reversal. No data stage waits for this."""

from mrid.errors import MridError
from mrid.files import write_text
from mrid.params.schema import Params
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    if params.runtime.device == "cuda":
        from mrid.devices import choose_device  # PyTorch takes seconds to import.

        try:
            choose_device(params.runtime.device, params.runtime.processes)
        except MridError as error:
            raise MridError(f"{error} To prepare only the data here, run `dvc repro reverse`.") from None
    # Always the same, so that depending on it orders the stages and reruns none.
    write_text(workspace.device_checked, "The device can be used.\n")
