"""Reading XMP, from a sidecar or from within a picture."""

from collections import defaultdict
from contextlib import suppress
from itertools import count
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from likelens.core.descriptions.fields import Fields, fields
from likelens.core.errors import BadInput

MAX_ELEMENTS = 200_000

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns# "
_LANGUAGE = "http://www.w3.org/XML/1998/namespace lang"
_PREFIXES = {
    "http://purl.org/dc/elements/1.1/": "dc",
    "http://ns.adobe.com/xap/1.0/": "xmp",
    "http://ns.adobe.com/photoshop/1.0/": "photoshop",
    "http://ns.adobe.com/exif/1.0/": "exif",
    "http://ns.adobe.com/tiff/1.0/": "tiff",
    "http://ns.adobe.com/lightroom/1.0/": "lr",
    "http://www.digikam.org/ns/1.0/": "digiKam",
}
_MAX_NAMESPACE = 256


class _Finished(Exception):
    """The RDF element has ended. What follows is padding, or whatever a container left there."""


def read_xmp(packet: bytes) -> tuple[Fields, Fields]:
    """Read a packet's fields, and apart from them the file's own creation time, which any other time outranks."""
    texts: dict[str, list[str]] = defaultdict(list)
    for description in _parse(packet):  # only its own properties: nested ones describe other things
        stated = [(name, [value]) for name, value in description.items()]
        for name, values in stated + [(each.tag, _texts(each)) for each in description]:
            namespace, _, local = name.rpartition(" ")
            texts[f"{_PREFIXES.get(namespace)}:{local}"] += values
    leaves = [path.rpartition("|")[2] for path in texts["lr:hierarchicalSubject"]]
    leaves += [path.rpartition("/")[2] for path in texts["digiKam:TagsList"]]
    found = fields(
        title=texts["dc:title"] + texts["photoshop:Headline"],
        caption=texts["dc:description"] + texts["tiff:ImageDescription"],
        keywords=texts["dc:subject"] or leaves,
        rating=texts["xmp:Rating"],
        creator=texts["dc:creator"] or texts["tiff:Artist"],
        taken=texts["photoshop:DateCreated"] + texts["exif:DateTimeOriginal"],
    )
    return found, fields(taken=texts["xmp:CreateDate"])


def _texts(element: Element) -> list[str]:
    """List a property's values, with the default language first."""
    items = sorted(element.iter(f"{_RDF}li"), key=lambda item: item.get(_LANGUAGE) != "x-default")
    return [item.text for item in items or [element] if item.text and not item.text.isspace()]


def _parse(packet: bytes) -> Element:
    """Parse up to the end of the RDF element. Refuses all that could make the parser's work outgrow its input."""
    builder, seen, found = TreeBuilder(), count(1), list[Element]()

    def start(name: str, attributes: dict[str, str]) -> None:
        if next(seen) > MAX_ELEMENTS:
            raise BadInput(f"The XMP has more than {MAX_ELEMENTS:,} elements.")
        builder.start(name, attributes)

    def end(name: str) -> None:
        element = builder.end(name)
        if name == f"{_RDF}RDF":
            found.append(element)
            raise _Finished

    def check_namespace(prefix: str | None, name: str | None) -> None:
        if len(name or "") > _MAX_NAMESPACE:  # it would be copied into the name of each element
            raise BadInput("The XMP has an overlong namespace.")

    def refuse_entities(*_: object) -> None:
        raise BadInput("The XMP has a document type, which XMP does not allow.")

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = builder.data
    parser.StartNamespaceDeclHandler, parser.StartDoctypeDeclHandler = check_namespace, refuse_entities
    try:
        with suppress(_Finished):
            parser.Parse(packet.lstrip(), True)
    except BadInput:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:  # the last two: an unknown encoding
        raise BadInput(f"The XMP is not well-formed: {error}.") from error
    return found[0] if found else Element("")
