"""What a route gets for each HTTP request that has work to do."""

import mimetypes
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import Depends, HTTPException, Request
from fastapi.responses import FileResponse, Response
from starlette.requests import HTTPConnection

from emoanim.serving import notes
from emoanim.serving.queues import Check
from emoanim.serving.service import Service
from emoanim.serving.uploads import Uploads

_Result = TypeVar("_Result")


async def _service(connection: HTTPConnection) -> Service:
    return connection.app.state.service


Shared = Annotated[Service, Depends(_service)]


async def refuse_when_draining(service: Shared) -> None:
    if service.draining.is_set():
        raise HTTPException(503, "the server is shutting down")


class Call:
    """One request: its uploads, its turn in a queue, and an answer that carries its warnings."""

    def __init__(self, request: Request, service: Service, uploads: Uploads) -> None:
        self._request, self.service, self.uploads = request, service, uploads

    async def run(self, queue: str, work: Callable[[Check], _Result]) -> _Result:
        """Runs `work` on a thread of that queue. The request's body must have been read."""
        reported = self.uploads.reported()(work)
        return await self.service.queues[queue].run(reported, self._request)

    async def json(self, queue: str, work: Callable[[], Any]) -> Response:
        """Answers with the result of `work`. It may be large, so the thread encodes it too."""
        body = await self.run(queue, lambda _: msgspec.json.encode(work()))
        headers = notes.as_header(self.uploads.warnings)
        return Response(body, headers=headers, media_type="application/json")

    def file(self, path: Path) -> FileResponse:
        kind = mimetypes.guess_type(path)[0] or "application/octet-stream"
        headers = notes.as_header(self.uploads.warnings)
        return FileResponse(path, headers=headers, media_type=kind, filename=path.name)


def _call(
    request: Request, service: Shared, _: Annotated[None, Depends(refuse_when_draining)]
) -> Iterator[Call]:
    service.folder.mkdir(0o700, exist_ok=True)  # Some systems clear out idle temporary folders.
    with tempfile.TemporaryDirectory(dir=service.folder, ignore_cleanup_errors=True) as folder:
        is_studio = request.url.path.startswith("/studio")
        yield Call(request, service, Uploads(Path(folder), shows_filenames=is_studio))


Called = Annotated[Call, Depends(_call)]
