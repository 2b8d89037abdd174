"""ELAN's EAF."""

import mimetypes
from pathlib import Path

from floorholder.common.errors import InputError
from floorholder.formats.text import NON_XML_CHARACTERS, read_bytes
from floorholder.formats.textgrid import NON_SPEAKER_TIERS, Interval, Tiers


def read_eaf(path: Path) -> list[tuple[str, list[Interval]]]:
    """The participant or else the name of each tier of turns, with its annotations.

    pympi is not used here: it refuses valid files, such as one whose license has no URL.
    """
    from xml.etree import ElementTree

    try:
        root = ElementTree.fromstring(read_bytes(path))
        if root.tag != "ANNOTATION_DOCUMENT":
            raise ValueError(f"it holds <{root.tag}>")
        times = {
            slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in root.iter("TIME_SLOT")
        }
        tiers = []
        for tier in root.iter("TIER"):
            name, rows = tier.get("TIER_ID", ""), []
            if tier.get("PARENT_REF") or name.lower() in NON_SPEAKER_TIERS:  # glosses are not turns
                continue
            for entry in tier.iter("ALIGNABLE_ANNOTATION"):
                start, end = (times.get(entry.get(f"TIME_SLOT_REF{n}")) for n in (1, 2))
                if start is None or end is None:
                    raise ValueError(f"an annotation of {name} has no time")
                text = entry.findtext("ANNOTATION_VALUE", "")
                rows.append((float(start) / 1000, float(end) / 1000, text))
            tiers.append(((tier.get("PARTICIPANT") or "").strip() or name, rows))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as EAF: {error}") from None
    return tiers


def format_eaf(tiers: Tiers, url: str | None) -> str:
    """An ELAN document that links to the audio by a relative URL."""
    from pympi.Elan import Eaf, to_string

    document = Eaf(author="floorholder")
    document.adocument["DATE"] = "1970-01-01T00:00:00Z"  # required; fixed so that reruns are equal
    document.remove_tier("default")
    if url:
        document.add_linked_file(url, url, mimetypes.guess_type(url)[0] or "audio/*")
    for name, entries in tiers.items():
        document.add_tier(name := NON_XML_CHARACTERS.sub("\ufffd", name))
        for start, end, label in entries:
            text = NON_XML_CHARACTERS.sub(" ", label)
            document.add_annotation(name, round(start * 1000), round(end * 1000), text)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{to_string(document)}'
