"""The routes that programs call."""

import dataclasses
from pathlib import Path
from typing import Any

import prometheus_client
from fastapi import APIRouter, Depends, HTTPException, WebSocket
from fastapi.responses import FileResponse, Response
from fastapi.security import HTTPBearer

from emoanim import assets
from emoanim.export import formats
from emoanim.face import shapes
from emoanim.serving import session
from emoanim.serving.calls import Called, Shared, refuse_when_draining
from emoanim.serving.forms import Sent
from emoanim.serving.jobs import AnimateJob

router = APIRouter()
# The guard checks the token. This only gives /docs its Authorize button.
_TOKEN = [Depends(HTTPBearer(description="The server's token, if it has one", auto_error=False))]
_CLIENT_TYPES = Path(__file__).parents[1] / "web" / "client.d.ts"
_REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "`detail` names the cause: 400 for bad input, and 413 past a limit"},
    503: {"description": "The queue is full, or the server is shutting down"},
}


@router.post("/v1/animate", response_class=FileResponse, responses=_REFUSALS, dependencies=_TOKEN)
async def animate(form: Sent, call: Called) -> FileResponse:
    """Animates speech or text. The answer is the file of that `format`, and `png` is a ZIP."""
    job = AnimateJob(form, call.uploads, call.service.animator, call.service.settings)
    return call.file(await call.run(job.queue, job.output))


@router.websocket("/v1/live")
async def live(socket: WebSocket, service: Shared) -> None:
    await session.serve(socket, service)


@router.get("/v1/emotions", dependencies=_TOKEN)
async def emotions(service: Shared) -> list[str]:
    """The names that a timeline may use."""
    return list(service.animator.emotions)


@router.get("/v1/info", dependencies=_TOKEN)
async def info(service: Shared) -> dict[str, Any]:
    """The shapes in the order of a frame's weights, the formats, and this server's limits."""
    return {
        "names": shapes.NAMES,
        "formats": [name for name in formats.NAMES if formats.FORMATS[f".{name}"].is_installed],
        "limits": dataclasses.asdict(service.settings.limits),
    }


@router.get("/v1/{name}.glb", response_class=FileResponse)
async def avatar(name: str) -> FileResponse:
    """`woman`, `man` or `head`, whose morph targets have the shapes' names."""
    if name not in assets.AVATARS:
        raise HTTPException(404, f"the avatars are {', '.join(assets.AVATARS)}")
    headers = {"Cache-Control": "no-cache"}
    return FileResponse(assets.AVATARS[name], media_type="model/gltf-binary", headers=headers)


@router.get("/v1/client.js", response_class=Response)
async def client() -> Response:
    """The browser client, an ES module."""
    return Response('export * from "../static/web/client.js";\n', media_type="text/javascript")


@router.get("/v1/client.d.ts", response_class=FileResponse)
async def client_types() -> FileResponse:
    """The browser client's types, for TypeScript."""
    return FileResponse(_CLIENT_TYPES, media_type="text/plain")


@router.get("/healthz", dependencies=[Depends(refuse_when_draining)])
async def health() -> dict[str, str]:
    """Answers once the model is compiled, and with 503 while the server drains."""
    return {"status": "ready"}


@router.get("/metrics", response_class=Response, dependencies=_TOKEN)
async def metrics(service: Shared) -> Response:
    """For Prometheus."""
    text = prometheus_client.generate_latest(service.metrics.registry)
    return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)
