"""An export of `floorholder diarize` as the response of /v1/diarize."""

import io
import mimetypes
import zipfile
from pathlib import Path

from starlette.responses import Response

from floorholder.config.settings import Settings
from floorholder.datatypes.diarization import Diarization
from floorholder.exports.files import prepare_exports, render_exports
from floorholder.formats.text import encode_text


def build_export_response(diarization: Diarization, settings: Settings) -> Response:
    """`settings.format` has one format. As `wav` has several files, they are put in an archive."""
    if "wav" in settings.format:
        return Response(_build_wav_archive(diarization, settings), media_type="application/zip")
    path, content = next(render_exports(diarization, Path(), settings))
    media_type = mimetypes.guess_file_type(path.name)[0] or "text/plain"
    content = encode_text(content) if isinstance(content, str) else content
    return Response(content, media_type=media_type)


def _build_wav_archive(diarization: Diarization, settings: Settings) -> bytes:
    [contents] = prepare_exports(diarization, Path(), settings).values()
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, write_content in contents.items():
            assert callable(write_content)
            write_content(file := io.BytesIO())  # the WAV writer seeks, which a ZIP member cannot
            archive.writestr(name, file.getbuffer())
    return buffer.getvalue()
