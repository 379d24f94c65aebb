"""The routes of `mrid serve`, and who may call them. An upload stays in memory, and goes with its request."""

import json
from dataclasses import asdict, replace
from secrets import compare_digest

from aiohttp import BodyPartReader, web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from mrid.errors import MridError
from mrid.files import HeldFile
from mrid.images.header import read_dicom_header
from mrid.inference.cautions import PRIOR_IS_LATER, model_cautions, refusal, require_true_priors
from mrid.inference.explanation import explain_pair
from mrid.inference.figure import figure_bytes
from mrid.inference.page import page_html, result_html
from mrid.inference.prediction import Examination
from mrid.inference.predictor import Predictor

MEGABYTE = 2**20
FIELDS = ("image", "prior")
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'",
}

WRONG_TOKEN = "The token is missing or wrong. Each launch of `mrid serve` prints an address with a new one."
HOW_TO_SEND = (
    "Send multipart/form-data with one file named image and at most one named prior, "
    "as curl -F image=@current.dcm -F prior=@prior.dcm does."
)
SWAPPED = "Swapped: by their DICOM headers, the prior is the later film. This answer runs backwards in time."


def application(predictor: Predictor, token: str, max_megabytes: int) -> web.Application:
    """The model works in the server's one thread, so requests take turns. Only /predict is for programs."""
    html = page_html(predictor)

    @web.middleware
    async def gate(request: web.Request, handler: Handler) -> web.StreamResponse:
        """Other users of the machine can reach the port. A cookie would be sent to their ports too."""
        if not _has_token(request, token):
            return _error(WRONG_TOKEN, 401, {"WWW-Authenticate": "Bearer"})
        try:
            response = await handler(request)
        except web.HTTPRequestEntityTooLarge:
            return _error(f"A film is larger than {max_megabytes} MB. Start mrid serve with more --max-upload-mb.", 413)
        except web.HTTPBadRequest:
            return _error(HOW_TO_SEND, 400)
        except (web.HTTPNotFound, web.HTTPMethodNotAllowed) as error:
            allowed = {name: value for name, value in error.headers.items() if name == "Allow"}
            return _error("Programs call POST /predict.", error.status, allowed)
        except MridError as error:
            return _error(str(error), 422)
        response.headers.update(HEADERS)
        return response

    async def page(_: web.Request) -> web.Response:
        return web.Response(text=html, content_type="text/html")

    async def predict(request: web.Request) -> web.Response:
        examined, cautions = _examine(predictor, await _films(request), swapped=False)
        answer = asdict(replace(examined.prediction, cautions=cautions))
        return web.json_response(text=json.dumps(answer, indent=2) + "\n")

    async def result(request: web.Request) -> web.Response:
        films = await _films(request)
        examined, cautions = _examine(predictor, films, "swapped" in request.query)
        return web.Response(text=result_html(examined, films, cautions), content_type="text/html")

    async def figure(request: web.Request) -> web.Response:
        examined, cautions = _examine(predictor, await _films(request), "swapped" in request.query)
        if not examined.has_prior:
            raise MridError("The figure needs a prior film.")
        return web.Response(body=figure_bytes(explain_pair(examined, cautions), "png"), content_type="image/png")

    app = web.Application(middlewares=[gate], client_max_size=max_megabytes * MEGABYTE)
    app.add_routes([web.get("/", page), web.post("/predict", predict)])
    app.add_routes([web.post("/page/result", result), web.post("/page/figure", figure)])
    return app


def _has_token(request: web.Request, token: str) -> bool:
    scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
    given = bearer if scheme.lower() == "bearer" else request.query.get("token", "")
    return given.isascii() and compare_digest(given, token)


def _error(message: str, status: int, headers: dict[str, str] | None = None) -> web.Response:
    return web.json_response({"error": message}, status=status, headers=headers)


async def _films(request: web.Request) -> list[HeldFile]:
    """The current film, then its prior. `request.post` would write them to disk."""
    if request.content_type != "multipart/form-data":
        raise web.HTTPBadRequest
    films: dict[str, HeldFile] = {}
    try:
        async for part in await request.multipart():
            if not (isinstance(part, BodyPartReader) and part.filename and part.name in FIELDS) or part.name in films:
                raise web.HTTPBadRequest
            films[part.name] = HeldFile(part.filename, bytes(await part.read()))
    except (ValueError, HttpProcessingError, ConnectionError):  # malformed, or cut short
        raise web.HTTPBadRequest from None
    if "image" not in films:
        raise web.HTTPBadRequest
    return [films[name] for name in FIELDS if name in films]


def _examine(predictor: Predictor, films: list[HeldFile], swapped: bool) -> tuple[Examination, list[str]]:
    """A later prior is taken for a mistake, unless the user has `swapped` the films on purpose."""
    bundle = predictor.bundle
    backwards = swapped and refusal([read_dicom_header(film) for film in films], bundle.vocabulary) == PRIOR_IS_LATER
    require_true_priors(bundle, films[::-1] if backwards else films)
    examined = Examination.of_files(predictor, films)
    return examined, [SWAPPED] * backwards + model_cautions(bundle.record) + examined.cautions
