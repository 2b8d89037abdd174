"""The routes, and the uvicorn server that runs them."""

import asyncio
import socket
import threading
from collections import Counter
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import anyio
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.docs import SwaggerUI
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from floorholder.common.scheduler import count_usable_cores
from floorholder.server.errors import build_error_response
from floorholder.server.export_formats import build_export_response
from floorholder.server.forms import DiarizationForm, TranscriptionForm, UploadForm
from floorholder.server.limits import MAX_FIELD_BYTES, MAX_FIELD_COUNT, MAX_MESSAGE_BYTES
from floorholder.server.middleware import AdmissionMiddleware
from floorholder.server.openai_formats import build_transcription_response
from floorholder.server.service import Service
from floorholder.server.websocket import StreamEndpoint

_DRAIN_POLL_SECONDS = 0.05


class Server(uvicorn.Server):
    def __init__(self, service: Service, api_key: str | None) -> None:
        self.service, self.active_counts = service, Counter[str]()
        self._streams = StreamEndpoint(service)
        self._limiter = anyio.CapacityLimiter(count_usable_cores())
        app = FastAPI(
            title="floorholder",
            version=version("floorholder"),
            description="Speaker diarization. Live audio goes to the WebSocket at /v1/stream.",
            docs=SwaggerUI(),
            telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
            exception_handlers={HTTPException: _handle_http_exception},
        )
        app.add_middleware(AdmissionMiddleware, service.limits, api_key, self.active_counts)
        app.get("/health")(self.get_health)
        for path, form_type, endpoint in (
            ("/v1/diarize", DiarizationForm, self.diarize_audio),
            ("/v1/audio/transcriptions", TranscriptionForm, self.transcribe_audio),
        ):
            app.post(path, openapi_extra=_describe_form(form_type))(endpoint)
        app.websocket("/v1/stream")(self._streams.handle_connection)
        super().__init__(
            uvicorn.Config(
                app,
                lifespan="off",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                ws_max_size=MAX_MESSAGE_BYTES,
                ws_per_message_deflate=False,
            )
        )

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """uvicorn waits for HTTP requests, but would close WebSockets without their last pieces."""
        self._streams.stop_streams()
        with anyio.move_on_after(self.service.limits.idle_timeout):
            while self.active_counts["websocket"] and not self.force_exit:
                await anyio.sleep(_DRAIN_POLL_SECONDS)
        await super().shutdown(sockets)

    async def get_health(self) -> dict[str, str | int]:
        """Status 200 if the models are loaded, else 503."""
        await anyio.to_thread.run_sync(self.service.load_models)
        counts = self.active_counts
        return {"status": "ok", "requests": counts["http"], "streams": counts["websocket"]}

    async def diarize_audio(self, request: Request) -> Response:
        """One export of `floorholder diarize`."""

        def build_response(form: DiarizationForm, is_cancelled: threading.Event) -> Response:
            settings = self.service.make_settings(form.get_overrides())
            with self.service.diarize_upload(form, form.words, is_cancelled) as diarization:
                return build_export_response(diarization, settings)

        return await self._run_job(request, DiarizationForm, build_response)

    async def transcribe_audio(self, request: Request) -> Response:
        """OpenAI's transcription API. `model` is ignored: the server's `--transcribe` is used."""

        def build_response(form: TranscriptionForm, is_cancelled: threading.Event) -> Response:
            with self.service.diarize_upload(form, True, is_cancelled) as diarization:
                return build_transcription_response(diarization, form)

        return await self._run_job(request, TranscriptionForm, build_response)

    async def _run_job[F: UploadForm](
        self,
        request: Request,
        form_type: type[F],
        build_response: Callable[[F, threading.Event], Response],
    ) -> Response:
        """Parse the form, and call `build_response` in a worker unless the client disconnects."""
        is_cancelled = threading.Event()

        async def cancel_on_disconnect(scope: anyio.CancelScope) -> None:
            await request.receive()  # after the body, the only message is the disconnection
            is_cancelled.set()
            scope.cancel()

        async with request.form(
            max_files=1, max_fields=MAX_FIELD_COUNT, max_part_size=MAX_FIELD_BYTES
        ) as fields:
            form = form_type.from_fields(fields)
            with anyio.CancelScope() as scope:
                watcher = asyncio.create_task(cancel_on_disconnect(scope))
                try:
                    return await anyio.to_thread.run_sync(
                        build_response, form, is_cancelled, limiter=self._limiter
                    )
                except Exception:
                    if not is_cancelled.is_set():
                        raise
                finally:
                    watcher.cancel()
        raise ClientDisconnect


async def _handle_http_exception(_request: Request, error: Exception) -> Response:
    return build_error_response(error)


def _describe_form(form_type: type[UploadForm]) -> dict[str, Any]:
    """The routes parse their own forms, as FastAPI's field size limit is too low for clips."""
    content = {"multipart/form-data": {"schema": form_type.model_json_schema()}}
    return {"requestBody": {"required": True, "content": content}}
