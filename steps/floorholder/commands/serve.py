"""`floorholder serve`: the HTTP and WebSocket service."""

import argparse
import logging
import os
import signal
import socket
from contextlib import suppress
from dataclasses import fields

from floorholder.common.errors import InputError, ModelUnavailableError
from floorholder.config import parsing
from floorholder.server.limits import Limits

logger = logging.getLogger("floorholder.server")

_FILE_OPTIONS = ("reco2num_spk", "speech", "corrections", "transcript", "link")
"""These refer to recordings by id, so an upload's file name would select files on the server."""
_MAX_PORT = 65535


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = "any but a loopback address needs FLOORHOLDER_API_KEY (default: %(default)s)"
    parser.add_argument("--host", default="127.0.0.1", help=text)
    text = "0 selects a free one (default: %(default)s)"
    parser.add_argument("--port", type=int, default=8000, help=text)
    group = parser.add_argument_group("limits")
    for limit in fields(Limits):
        text = f"{limit.metadata['help']} (default: %(default)s)"
        flag = parsing.format_flag(limit.name)
        group.add_argument(flag, type=int, default=limit.default, metavar="N", help=text)
    parsing.add_options(parser)


def run(arguments: argparse.Namespace) -> int:
    try:
        from floorholder.server.app import Server
    except ModuleNotFoundError as error:
        raise InputError(
            f"floorholder serve needs {error.name}; install the extra 'serve': "
            "pip install '.[serve]' in floorholder's checkout"
        ) from None
    from floorholder.server.middleware import API_KEY_VARIABLE, is_loopback
    from floorholder.server.service import Service

    settings, api_key = parsing.settings_from_arguments(arguments), os.environ.get(API_KEY_VARIABLE)
    limits = {limit.name: getattr(arguments, limit.name) for limit in fields(Limits)}
    for name, value in limits.items():
        if value < 1:
            raise InputError(f"{parsing.format_flag(name)} is {value}, but must be at least 1")
    for name in _FILE_OPTIONS:
        if getattr(settings, name):
            raise InputError(f"{parsing.format_flag(name)} is not supported by floorholder serve")
    if not (api_key or is_loopback(arguments.host)):
        raise InputError(
            f"--host {arguments.host} is not a loopback address, so {API_KEY_VARIABLE} must be set"
        )
    if not 0 <= arguments.port <= _MAX_PORT:
        raise InputError(f"--port is {arguments.port}, but must be from 0 to {_MAX_PORT}")

    is_ipv6 = ":" in arguments.host
    family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
    with socket.create_server((arguments.host, arguments.port), family=family) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        service = Service(settings, Limits(**limits))
        with suppress(ModelUnavailableError):  # it is logged, and requests get status 503
            service.load_models()
        # The pipeline's and the form parser's messages quote file names, speaker names and words.
        for name in ("floorholder", "python_multipart"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        logger.setLevel(logging.INFO)
        server = Server(service, api_key)
        # uvicorn raises the signal again after its shutdown, for the previous handler.
        signal.signal(signal.SIGTERM, server.handle_exit)
        host = f"[{arguments.host}]" if is_ipv6 else arguments.host
        logger.info("listening on http://%s:%d", host, listener.getsockname()[1])
        server.run([listener])
    return 0
