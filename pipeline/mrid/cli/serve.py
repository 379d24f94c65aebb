"""`mrid serve`: a page on this machine for trying a model, and a route for programs."""

import socket
from importlib.util import find_spec
from secrets import token_urlsafe
from typing import Annotated

import typer

from mrid.cli.models import DeviceOption, ModelOption, UnfamiliarOption
from mrid.errors import MridError
from mrid.imports import importing

LOOPBACK = "127.0.0.1"


def serve(
    model: ModelOption = None,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 7860,
    max_upload_mb: Annotated[int, typer.Option(min=1, help="The largest film that the server accepts.")] = 50,
    device: DeviceOption = "auto",
    allow_unfamiliar: UnfamiliarOption = False,
) -> None:
    """Serve, to you only, a page that compares two films and POST /predict for programs. No upload is kept."""
    if not find_spec("aiohttp"):
        raise MridError("The server needs mrid's serve extra. In a checkout: pip install -e '.[serve]'")
    try:
        listening = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise MridError(f"Cannot listen on port {port}: it is in use or reserved. Choose another --port.") from error
    with importing():
        from aiohttp.web import run_app

        from mrid.console import say
        from mrid.inference.loading import load_predictor
        from mrid.inference.server import application

    with listening:
        token = token_urlsafe()
        app = application(load_predictor(model, device, allow_unfamiliar=allow_unfamiliar), token, max_upload_mb)
        say(f"Open http://{LOOPBACK}:{port}/?token={token} in a browser. Ctrl-C stops the server.")
        run_app(app, sock=listening, print=None, access_log=None)  # a log of addresses would hold the token
