"""Writing the formats that Pillow cannot: any TIFF, camera RAW and Photoshop files."""

import io
import struct

import imagecodecs
import numpy as np
import tifffile


def tiff(*images, bigtiff=False, byteorder=None, **shared):
    """Each image is an array, or an array and its own options."""
    with tifffile.TiffWriter(data := io.BytesIO(), bigtiff=bigtiff, byteorder=byteorder) as writer:
        for image in images:
            samples, options = image if isinstance(image, tuple) else (image, {})
            writer.write(np.asarray(samples), metadata=None, **shared | options)
    return data.getvalue()


def float24(samples):
    """An RGB TIFF of 24-bit floats with their predictor, as Photoshop writes it."""
    height, width, _ = samples.shape
    packed = np.frombuffer(imagecodecs.float24_encode(samples.astype("f4").ravel(), byteorder=">"), "u1")
    planes = packed.reshape(height, -1, 3).transpose(0, 2, 1).reshape(height, -1, 3)
    strip = imagecodecs.zlib_encode(np.diff(planes, axis=1, prepend=np.uint8(0)).tobytes())
    options = {"compression": "zlib", "predictor": 3, "photometric": "rgb", "rowsperstrip": height}
    tifffile.imwrite(data := io.BytesIO(), iter([strip]), shape=(height, width, 3), dtype="f4", **options)
    return data.getvalue().replace(struct.pack("=3H", 32, 32, 32), struct.pack("=3H", 24, 24, 24), 1)


def pages(pictures, kind="TIFF", **options):
    pictures[0].save(data := io.BytesIO(), kind, save_all=True, append_images=pictures[1:], **options)
    return data.getvalue()


def dng(picture, orientation=1, preview=None, taken="2020:01:02 03:04:05"):
    """A RAW file as cameras lay it out: a tiny picture first, and the sensor's data below it."""
    light = (np.asarray(picture) / 255) ** 2.2 * 4095
    mosaic = light[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = light[::2, ::2, 0], light[1::2, 1::2, 2]
    xyz_to_srgb = [32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570]
    camera = [
        (271, "s", 0, "Maker"),
        (272, "s", 0, "Model"),
        (274, "H", 1, orientation),
        (36867, "s", 0, taken),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50721, "2i", 9, [each for value in xyz_to_srgb for each in (value, 10_000)]),
        (50728, "2I", 3, [1] * 6),
    ]
    sensor = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "H", 1, 4095)]
    embedded = (
        [(preview, {"subfiletype": 1, "compression": "jpeg", "rowsperstrip": 10_000})] if preview else []
    )
    return tiff(
        (picture.resize((32, 24)), {"subfiletype": 1, "subifds": 1 + len(embedded), "extratags": camera}),
        (mosaic.astype("u2"), {"photometric": "cfa", "extratags": sensor}),
        *embedded,
    )


def psd(planes, mode, *, version=1, packed=True, layers=0, resources=b""):
    """`planes` are channels, rows, columns. A negative number of `layers` makes the first extra one alpha."""
    length = ">I" if version == 1 else ">Q"
    header = struct.pack(">4sH6xHIIHHI", b"8BPS", version, *planes.shape, 8 * planes.itemsize, mode, 0)
    section = struct.pack(length, 2) + struct.pack(">h", layers) if layers else b""
    rows = [row.astype(planes.dtype.newbyteorder(">")).tobytes() for plane in planes for row in plane]
    if packed:
        rows = list(map(imagecodecs.packbits_encode, rows))
        rows.insert(0, np.array(list(map(len, rows)), f">u{2 * version}").tobytes())
    parts = [struct.pack(">I", len(resources)), resources, struct.pack(length, len(section)), section]
    return b"".join([header, *parts, struct.pack(">H", packed), *rows])
