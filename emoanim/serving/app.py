"""The ASGI application."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect

import emoanim
from emoanim.errors import InputError, LimitError, RunError
from emoanim.serving import api, notes, studio
from emoanim.serving.forms import explained
from emoanim.serving.guard import Guard
from emoanim.serving.metrics import Timing
from emoanim.serving.service import Service
from emoanim.serving.settings import LOCAL_ORIGIN
from emoanim.serving.studio_state import StudioState

_CLIENT_LEFT = 499  # nginx's status for a client that left. Only the metrics show it.


def make_app(service: Service) -> FastAPI:
    app = FastAPIOffline(
        title="emoanim",
        version=emoanim.__version__,
        description="Live streams use the WebSocket `/v1/live`, which OpenAPI can't describe.",
        redoc_url=None,
        telemetry={"auto_configure": False},  # Or another program's OTEL_* would get our requests.
        static_url="/docs/static",
    )
    app.state.service = service
    app.state.studio = StudioState(service.animator)
    app.include_router(api.router)
    app.include_router(studio.router)
    for kind in InputError, RunError, RequestValidationError, ClientDisconnect:
        app.add_exception_handler(kind, _refusal)
    # Later middleware wraps earlier. CORS wraps the guard, so an allowed page can read refusals.
    app.add_middleware(Guard, service.settings)
    app.add_middleware(
        CORSMiddleware,
        allow_origins=service.settings.origins,
        allow_origin_regex=LOCAL_ORIGIN,
        allow_methods=["GET", "POST"],
        allow_headers=["Authorization"],
        expose_headers=[notes.HEADER],
    )
    app.add_middleware(Timing, service.metrics)
    return app


async def _refusal(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        return JSONResponse({"detail": explained(error.errors())}, 400)
    status = {LimitError: 413, RunError: 503, ClientDisconnect: _CLIENT_LEFT}.get(type(error), 400)
    return JSONResponse({"detail": str(error).encode(errors="replace").decode()}, status)
