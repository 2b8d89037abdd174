"""Each exception's HTTP status, and its body in the shape of OpenAI's errors."""

import logging
import traceback
from http import HTTPStatus

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from floorholder.common.errors import InputError, LimitExceededError, ModelUnavailableError

logger = logging.getLogger(__name__)

_ERROR_TYPES: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "authentication_error",
    HTTPStatus.FORBIDDEN: "permission_error",
    HTTPStatus.TOO_MANY_REQUESTS: "rate_limit_error",
    HTTPStatus.INTERNAL_SERVER_ERROR: "server_error",
    HTTPStatus.SERVICE_UNAVAILABLE: "server_error",
}


def build_error_response(error: Exception) -> JSONResponse:
    """An unexpected error is logged without its message, which could quote the request."""
    status, parameter, headers, message = HTTPStatus.BAD_REQUEST, None, None, str(error)
    match error:
        case HTTPException():
            status, headers, message = HTTPStatus(error.status_code), error.headers, error.detail
        case ValidationError():
            details = error.errors()[0]
            parameter = next(map(str, details["loc"]), None)
            message = f"{parameter}: {details['msg']}" if parameter else details["msg"]
        case LimitExceededError():
            status = HTTPStatus.CONTENT_TOO_LARGE
        case ModelUnavailableError():
            status = HTTPStatus.SERVICE_UNAVAILABLE
        case InputError(__cause__=None):
            pass
        case _:
            cause = error.__cause__ or error
            frames = "".join(traceback.format_tb(cause.__traceback__))
            logger.error("internal error %s at %s", type(cause).__name__, frames)
            status = HTTPStatus.INTERNAL_SERVER_ERROR
            message = f"internal error ({type(cause).__name__}); see the server's log"
    body = {
        "message": message.encode(errors="replace").decode(),
        "type": _ERROR_TYPES.get(status, "invalid_request_error"),
        "param": parameter,
        "code": status.name.lower(),
    }
    return JSONResponse({"error": body}, status, headers)
