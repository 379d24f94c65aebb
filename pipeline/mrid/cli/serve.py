"""`mrid serve`: a page on this machine for trying a model."""

import os
import signal
from importlib.util import find_spec
from secrets import token_urlsafe
from typing import Annotated

import typer

from mrid.cli.models import DeviceOption, ModelOption, UnfamiliarOption
from mrid.errors import MridError


def serve(
    model: ModelOption = None,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 7860,
    max_upload_mb: Annotated[int, typer.Option(min=1, help="The largest file that the page accepts.")] = 50,
    device: DeviceOption = "auto",
    allow_unfamiliar: UnfamiliarOption = False,
) -> None:
    """Serve a page, to you only, that compares two films. Uploads are deleted when it stops."""
    if not find_spec("gradio"):
        raise MridError("The page needs Gradio. Install mrid's serve extra; in a checkout: pip install -e '.[serve]'")
    from mrid.console import say
    from mrid.inference.loading import load_predictor
    from mrid.inference.page_access import uploads_folder

    predictor, token = load_predictor(model, device, allow_unfamiliar=allow_unfamiliar), token_urlsafe()
    # A kill, or a closed terminal, should clear the uploads away as Ctrl-C does.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    with uploads_folder() as scratch:
        # Gradio reads these as it is imported. Its own folder is shared between users, and outlives the server.
        os.environ |= {"GRADIO_TEMP_DIR": str(scratch), "GRADIO_ANALYTICS_ENABLED": "False"}
        from mrid.inference.page import LOOPBACK, launch

        try:
            page = launch(predictor, scratch, port, max_upload_mb, token)
        except OSError as error:
            raise MridError(
                f"Cannot listen on port {port}: it is in use or reserved. Choose another --port."
            ) from error
        say(f"Open http://{LOOPBACK}:{port}/?token={token} in a browser. Ctrl-C stops the server.")
        page.block_thread()
