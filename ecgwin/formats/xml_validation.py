"""Validation and repair of an XML file before its format's library parses it."""

from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

from ecgwin.core.errors import EcgError

MAX_DEPTH = 100
MAX_ELEMENTS = 1_000_000

_TRUNCATION_ERRORS = (
    expat.errors.XML_ERROR_NO_ELEMENTS,
    expat.errors.XML_ERROR_UNCLOSED_TOKEN,
    expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
)
_WAVEFORM_TAGS = ("Waveform", "component", "series", "code", "sequenceSet")
_TOTAL_TAGS = ("LeadByteCountTotal", "LeadSampleCountTotal", "LeadDataCRC32")
# Only the markup and the samples matter here, and any byte is valid Latin-1.
_ENCODING = "iso-8859-1"


def is_complete_document(path: Path) -> bool:
    """Return whether the document is complete. Reject one that would exhaust memory."""
    depth = element_count = 0

    def on_start_element(*_: object) -> None:
        nonlocal depth, element_count
        depth, element_count = depth + 1, element_count + 1
        if depth > MAX_DEPTH:
            raise EcgError(f"its XML is nested over {MAX_DEPTH} deep, which is the limit")
        if element_count > MAX_ELEMENTS:
            raise EcgError(f"its XML has over {MAX_ELEMENTS:,} elements, which is the limit")

    def on_end_element(_: str) -> None:
        nonlocal depth
        depth -= 1

    def on_entity_declaration(*_: object) -> None:
        raise EcgError("its XML declares entities, which no ECG needs")

    parser = expat.ParserCreate(_ENCODING)
    parser.StartElementHandler, parser.EndElementHandler, parser.EntityDeclHandler = (
        on_start_element,
        on_end_element,
        on_entity_declaration,
    )
    try:
        parser.Parse(path.read_bytes(), True)
    except expat.ExpatError as error:
        if depth and expat.errors.messages[error.code] in _TRUNCATION_ERRORS:
            return False
        raise EcgError(f"its XML is invalid at line {error.lineno}, column {error.offset + 1}") from error
    return True


def recover_waveforms(path: Path) -> bytes:
    """Close a truncated aECG or MUSE document, keeping its waveforms and no patient data."""
    builder, open_tags = ElementTree.TreeBuilder(), []

    def on_start_element(tag: str, attributes: dict[str, str]) -> None:
        open_tags.append(tag.rpartition(":")[2])
        builder.start(open_tags[-1], {key.rpartition(":")[2]: value for key, value in attributes.items()})

    parser = expat.ParserCreate(_ENCODING)
    parser.StartElementHandler, parser.CharacterDataHandler = on_start_element, builder.data
    parser.EndElementHandler = lambda _: builder.end(open_tags.pop())
    with suppress(expat.ExpatError):
        parser.Parse(path.read_bytes(), True)
    last, *_ = [builder.end(tag) for tag in reversed(open_tags)]
    if last.tag == "digits":
        last.text = (last.text or "").rpartition(" ")[0]
    elif last.tag == "WaveFormData":
        encoded = "".join((last.text or "").split())
        last.text = encoded[: len(encoded) // 8 * 8]  # Eight letters of Base64 are three whole samples.
    root = builder.close()
    for parent in (root, *root.iter("series")):
        parent[:] = [child for child in parent if child.tag in _WAVEFORM_TAGS]
    for parent in list(root.iter()):
        # The truncated lead has fewer samples than it declares, or none.
        parent[:] = [child for child in parent if child.tag not in _TOTAL_TAGS and not _is_empty_lead(child)]
    return bytes(ElementTree.tostring(root))


def _is_empty_lead(element: ElementTree.Element) -> bool:
    if element.tag == "LeadData":
        return not element.findtext("WaveFormData")
    is_clock = element.find("value/increment") is not None
    return element.tag == "sequence" and not is_clock and not element.findtext("value/digits")
