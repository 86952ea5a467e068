"""A stand-in interpreter for the Makefile's tests. It makes environments and installs nothing real.

tests/setup/test_make.py copies this file, and sets VERSION and MODULES in the copy.
"""

import importlib.util
import os
import sys
from pathlib import Path

VERSION = (3, 11)
MODULES = ["sys", "ensurepip"]

this = Path(sys.argv[0])
venv = this.parent.parent
match sys.argv[1:]:
    case ["--version"]:
        print("Python {}.{}.0".format(*VERSION))
    case ["-c", code]:
        modules = MODULES + ["pip"] * (venv / "lib/pip").exists()
        importlib.util.find_spec = lambda name: name in modules
        sys.version_info, sys.executable = VERSION, str(this)
        exec(code)
    case ["-m", "venv", folder]:
        Path(folder, "lib/pip").mkdir(parents=True)
        Path(folder, "bin").mkdir()
        Path(folder, "bin/python").symlink_to(this.resolve(strict=True))
        Path(folder, "bin/python3").symlink_to("python")
        Path(folder, "pyvenv.cfg").touch()
    case ["-m", "pip", "install", *_, requirement]:
        with Path("installs.log").open("a") as log:
            print("{}.{}".format(*VERSION), requirement, file=log)
        if os.environ.get("PIP_FAILS"):
            (venv / "lib/half-installed").touch()
            sys.exit(1)
        (venv / "bin/likelens").write_text("#!/bin/sh\nprintf '%s\\n' \"$@\" >arguments.log\n")
        (venv / "bin/likelens").chmod(0o755)
    case other:
        sys.exit(f"unexpected arguments: {other}")
