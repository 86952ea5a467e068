"""Descriptions as programs write them into files and sidecars."""

import json
import struct

from PIL import Image

NAMESPACES = (
    'xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xap="http://ns.adobe.com/xap/1.0/" '
    'xmlns:photoshop="http://ns.adobe.com/photoshop/1.0/" xmlns:pdf="http://ns.adobe.com/pdf/1.3/"'
)


def xmp(caption=None, keywords=(), rating=None, taken=None, more=""):
    stated = {"xap:Rating": rating, "photoshop:DateCreated": taken}
    attributes = " ".join(f'{name}="{value}"' for name, value in stated.items() if value is not None)
    if caption:
        more += (
            '<dc:description><rdf:Alt><rdf:li xml:lang="de">Anders</rdf:li>'
            f'<rdf:li xml:lang="x-default">{caption}</rdf:li></rdf:Alt></dc:description>'
        )
    more += f"<dc:subject><rdf:Bag>{''.join(f'<rdf:li>{each}</rdf:li>' for each in keywords)}</rdf:Bag></dc:subject>"
    return (
        '<?xpacket begin="\ufeff"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description {NAMESPACES} {attributes}>{more}</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
    ).encode()


def exif(tags, details=None):
    block = Image.Exif()
    block.update(tags)
    if details:
        block[0x8769] = details
    return block.tobytes()


def iptc_resource(*records):
    """Photoshop's resource with IPTC records, each a number and its bytes."""
    data = b"".join(struct.pack(">BBBH", 0x1C, 2, number, len(value)) + value for number, value in records)
    return b"8BIM\x04\x04\0\0" + struct.pack(">I", len(data)) + data + bytes(len(data) % 2)


def with_iptc(jpeg, *records):
    segment = b"Photoshop 3.0\0" + iptc_resource(*records)
    return jpeg[:2] + b"\xff\xed" + struct.pack(">H", len(segment) + 2) + segment + jpeg[2:]


def takeout(title, caption="", timestamp=1275393600):
    place = {"latitude": 48.1, "longitude": 11.5}
    document = {"title": title, "description": caption, "photoTakenTime": {"timestamp": str(timestamp)}}
    return json.dumps(document | {"geoData": place}).encode()
