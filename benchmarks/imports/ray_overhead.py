"""Time an import on two Ray nodes of one core each, against a local import on the same two cores.

python -m benchmarks.imports.ray_overhead FOLDER
"""

import subprocess
import sys
import tempfile

from benchmarks.timing import header, report, timed
from tests.support.cluster import QUIET, two_nodes
from tests.support.service import command, environment


def run_import(*options):
    with tempfile.TemporaryDirectory() as data_dir:
        env = environment(data_dir=data_dir, features="dinov2") | QUIET
        subprocess.run(command("import", sys.argv[1], *options), env=env, check=True, capture_output=True)


if __name__ == "__main__":
    local = timed(run_import)[0]
    with two_nodes() as nodes:
        distributed = timed(run_import, "--ray", nodes.address)[0]
    header()
    report("Import on Ray", "a local import", distributed, local, "s")
