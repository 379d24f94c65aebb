"""What mrid's HTML pages share. Each is one file that fetches nothing, so its pictures are written into it."""

import io
from base64 import b64encode

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image


def templates_of(package: str) -> Environment:
    """Those in its folder `templates`. Every value is escaped, and a missing one is an error."""
    return Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def picture_uri(pixels: np.ndarray, kind: str, **options: int) -> str:
    """`kind` is jpeg or png, and `options` are Pillow's for it."""
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, kind, **options)
    return file_uri(encoded.getvalue(), kind)


def file_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
