"""Time the import of each format, and measure the memory that masters take.

python -m benchmarks.imports.formats PHOTO [--megapixels 12] [--files 4]
python -m benchmarks.imports.formats --masters
"""

import argparse
import io
import math
import tempfile
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import psutil
import tifffile
from PIL import Image

import likelens
from benchmarks.timing import timed
from likelens.core.images.decode import decode
from tests.support.formats import dng, pages, psd, tiff
from tests.support.pictures import saved

WRITERS = {
    "JPEG": lambda photo: saved(photo, quality=90),
    "JPEG without its end marker": lambda photo: saved(photo, quality=90)[:-2],
    "PNG": lambda photo: saved(photo, "PNG", compress_level=1),
    "WebP": lambda photo: saved(photo, "WEBP", method=0),
    "AVIF": lambda photo: saved(photo, "AVIF", speed=10),
    "JPEG XL": lambda photo: imagecodecs.jpegxl_encode(np.asarray(photo), distance=1, effort=3),
    "JPEG 2000, lossless": lambda photo: saved(photo, "JPEG2000"),
    "TIFF, uncompressed": tiff,
    "TIFF, 16 bits, LZW": lambda photo: tiff(np.asarray(photo) * np.uint16(257), compression="lzw"),
    "PSD": lambda photo: psd(np.moveaxis(np.asarray(photo), 2, 0), 3),
    "RAW with a preview": lambda photo: dng(photo, preview=photo.reduce(2)),
    "RAW without one": dng,
    "PDF, a scanned page": lambda photo: pages([photo] * 2, "PDF", resolution=300),
}


def time_imports(photo: Image.Image, count: int, scratch: Path) -> None:
    print("| Format | File | An image |\n| --- | --- | --- |")
    with likelens.open(scratch / "data") as client:
        for number, (name, write) in enumerate(WRITERS.items()):
            data, folder = write(photo), scratch / str(number)
            folder.mkdir()
            for at in range(count):
                (folder / str(at)).write_bytes(data)
            client.create_collection(f"warm-{number}", "classic").sync_folder(folder)
            seconds, summary = timed(
                client.create_collection(f"timed-{number}", "classic").sync_folder, folder
            )
            print(
                f"| {name} | {len(data) / 1e6:.1f} MB | {1e3 * seconds / summary['added']:.0f} ms |",
                flush=True,
            )


def master(**layout) -> bytes:
    """A gigapixel of one colour, of which one segment is compressed once."""
    side, rows = 32_768, layout.get("rowsperstrip")
    shape = (rows, side) if rows else layout["tile"]
    segments = [zlib.compress(bytes([90, 160, 220]) * math.prod(shape))] * (side**2 // math.prod(shape))
    data = io.BytesIO()
    tifffile.imwrite(data, iter(segments), shape=(side, side, 3), dtype="u1", compression="zlib", **layout)
    return data.getvalue()


def measure_masters() -> None:
    print("| Master | CPU | The helper's peak memory |\n| --- | --- | --- |")
    layouts = {"strips": {"rowsperstrip": 16}, "tiles": {"tile": (512, 512)}}
    used = 0.0
    for name, layout in layouts.items():  # the peak is a process's highest, so the lower one comes first
        decode(io.BytesIO(master(**layout)), 256)
        [helper] = psutil.Process().children()
        peak = int(Path(f"/proc/{helper.pid}/status").read_text().split("VmHWM:")[1].split()[0])
        before, used = used, sum(helper.cpu_times()[:2])
        print(f"| 1,074 megapixels in {name} | {used - before:.1f} s | {peak / 1024:.0f} MiB |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path, nargs="?")
    parser.add_argument("--megapixels", type=float, default=12)
    parser.add_argument("--files", type=int, default=4)
    parser.add_argument("--masters", action="store_true")
    arguments = parser.parse_args()
    if arguments.masters:
        return measure_masters()
    unit = round(math.sqrt(arguments.megapixels * 1e6 / 48)) * 2
    with tempfile.TemporaryDirectory() as scratch:
        photo = Image.open(arguments.photo).convert("RGB").resize((4 * unit, 3 * unit))
        return time_imports(photo, arguments.files, Path(scratch))


if __name__ == "__main__":
    main()
