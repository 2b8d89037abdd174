"""/v1/stream: binary messages of PCM in, and a text message for each piece of a turn out."""

from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from http import HTTPStatus

import anyio
from starlette import status
from starlette.exceptions import HTTPException
from starlette.types import Message
from starlette.websockets import WebSocket, WebSocketDisconnect

from floorholder.api.stream import Stream
from floorholder.common.errors import InputError, LimitExceededError
from floorholder.common.scheduler import count_usable_cores
from floorholder.server.errors import build_error_response
from floorholder.server.forms import StreamQuery
from floorholder.server.service import Service
from floorholder.streaming.wire_formats import PcmParser, format_turn
from floorholder.turns import Turn

END_MESSAGE = "end"


class StreamEndpoint:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._limiter = anyio.CapacityLimiter(count_usable_cores())
        self._receive_scopes: set[anyio.CancelScope] = set()
        self._is_stopping = False

    def stop_streams(self) -> None:
        """Each stream sends its remaining pieces, and closes with code 1001."""
        self._is_stopping = True
        for scope in self._receive_scopes:
            scope.cancel()

    async def handle_connection(self, websocket: WebSocket) -> None:
        query = StreamQuery.from_fields(websocket.query_params)
        stream = await anyio.to_thread.run_sync(self._service.open_stream, query)
        with closing(stream), suppress(WebSocketDisconnect):
            await websocket.accept()
            try:
                await self._push_messages(websocket, stream, query)
            except WebSocketDisconnect:
                raise
            except (InputError, HTTPException) as error:
                await self._send_turns(websocket, stream.flush)
                await _close_with_error(websocket, error, status.WS_1008_POLICY_VIOLATION)
            except Exception as error:
                await _close_with_error(websocket, error, status.WS_1011_INTERNAL_ERROR)
            else:
                await self._send_turns(websocket, stream.flush)
                await websocket.close(
                    status.WS_1001_GOING_AWAY
                    if self._is_stopping
                    else status.WS_1000_NORMAL_CLOSURE
                )

    async def _push_messages(
        self, websocket: WebSocket, stream: Stream, query: StreamQuery
    ) -> None:
        parser, sample_count = PcmParser(query.channel_count), 0
        max_seconds = self._service.limits.max_stream_duration
        while (message := await self._receive_message(websocket)) and message.get("text") is None:
            samples = parser.parse_bytes(message["bytes"])
            sample_count += len(samples)
            if sample_count > max_seconds * query.sample_rate:
                raise LimitExceededError(f"the stream exceeds --max-stream-duration {max_seconds}")
            await self._send_turns(websocket, partial(stream.push, samples))
        if message and message["text"].strip() != END_MESSAGE:
            raise InputError(f"the only text message is {END_MESSAGE!r}; send PCM as binary")

    async def _receive_message(self, websocket: WebSocket) -> Message | None:
        """None if the server is stopping."""
        if self._is_stopping:
            return None
        timeout = self._service.limits.idle_timeout
        with anyio.move_on_after(timeout) as scope:
            self._receive_scopes.add(scope)
            try:
                message = await websocket.receive()
            finally:
                self._receive_scopes.remove(scope)
            if message["type"] == "websocket.disconnect":
                raise WebSocketDisconnect
            return message
        if self._is_stopping:
            return None
        detail = f"no audio arrived for --idle-timeout {timeout} seconds"
        raise HTTPException(HTTPStatus.REQUEST_TIMEOUT, detail)

    async def _send_turns(self, websocket: WebSocket, decode: Callable[[], list[Turn]]) -> None:
        for turn in await anyio.to_thread.run_sync(decode, limiter=self._limiter):
            await websocket.send_text(format_turn(turn))


async def _close_with_error(websocket: WebSocket, error: Exception, code: int) -> None:
    await websocket.send_text(bytes(build_error_response(error).body).decode())
    await websocket.close(code)
