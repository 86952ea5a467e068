"""Stand-ins for decoders that hang or crash, to be run in a helper process."""

import os


def spin(source):
    while True:
        pass


def crash(source):
    os.abort()
