"""A few bytes that stay nearly the same when a picture is resized or saved again."""

import numpy as np
from PIL import Image

SIZE = 192


def fingerprint(pixels: Image.Image) -> bytes:
    return np.asarray(pixels.resize((8, 8), Image.Resampling.BOX)).tobytes()
