"""The server's limits. Each field of `Limits` is an option of `floorholder serve`."""

from dataclasses import dataclass, field

from floorholder.common.limits import MAX_SECONDS

BYTES_PER_MEGABYTE = 1_000_000
MAX_KNOWN_SPEAKERS = 16
MAX_REFERENCE_SECONDS = 60
MAX_FIELD_BYTES = 4 * BYTES_PER_MEGABYTE
"""Of a form field. 10 s of 48 kHz stereo WAV are 2.6 MB as a data URL."""
MAX_FIELD_COUNT = 100
MAX_MESSAGE_BYTES = BYTES_PER_MEGABYTE
"""Of a WebSocket message."""
MAX_STREAM_CHANNELS = 8


@dataclass(frozen=True)
class Limits:
    max_upload_mb: int = field(default=200, metadata={"help": "size of a request's body"})
    max_duration: int = field(default=4 * 3600, metadata={"help": "seconds of audio in an upload"})
    max_stream_duration: int = field(
        default=MAX_SECONDS, metadata={"help": "seconds of audio in a stream"}
    )
    max_streams: int = field(default=16, metadata={"help": "concurrent streams"})
    max_queue: int = field(
        default=16, metadata={"help": "requests that are uploading, waiting or running"}
    )
    idle_timeout: int = field(
        default=60, metadata={"help": "seconds without data in an upload or a stream"}
    )
