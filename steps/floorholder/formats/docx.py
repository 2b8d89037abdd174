"""A Word document."""

import io
import zipfile
from collections.abc import Iterable

from floorholder.formats.text import NON_XML_CHARACTERS

_FIXED_DATE = (1980, 1, 1, 0, 0, 0)  # so that reruns are equal


def format_docx(title: str, paragraphs: Iterable[tuple[str, str, str]]) -> bytes:
    """From each paragraph's speaker, timestamp and text.

    It starts with `Name:`, by which NVivo, MAXQDA and ATLAS.ti tell speakers apart.
    """
    import docx
    from docx.shared import RGBColor

    document, title = docx.Document(), NON_XML_CHARACTERS.sub(" ", title)
    relationships = document.part.package.rels
    for key, relationship in list(relationships.items()):
        if "docProps/" in relationship.target_ref:  # the template's properties and thumbnail
            del relationships[key]
    document.add_heading(title, 1)
    last_paragraph = document.add_paragraph()  # appending takes time linear in the length
    for speaker, timestamp, text in paragraphs:
        paragraph = last_paragraph.insert_paragraph_before()
        paragraph.add_run(NON_XML_CHARACTERS.sub(" ", f"{speaker}: ")).bold = True
        paragraph.add_run(timestamp).font.color.rgb = RGBColor(0x66, 0x66, 0x66)
        paragraph.add_run(NON_XML_CHARACTERS.sub(" ", f" {text}".rstrip()))
    dated, undated = io.BytesIO(), io.BytesIO()
    document.save(dated)
    with zipfile.ZipFile(dated) as source, zipfile.ZipFile(undated, "w") as target:
        for name in source.namelist():
            target.writestr(
                zipfile.ZipInfo(name, _FIXED_DATE), source.read(name), zipfile.ZIP_DEFLATED
            )
    return undated.getvalue()
