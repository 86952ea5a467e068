"""What the page's scripts repeat of the service is still true."""

import re
from pathlib import Path

from likelens.app.services.imports.planning import scan
from tests.support.service import ok

WEB = Path(__file__).parents[3] / "app" / "web"


def test_the_types_name_only_fields_that_the_api_has(sqlite_service):
    schemas = ok(sqlite_service.http.get("/openapi.json"))["components"]["schemas"]
    interfaces = re.findall(r"^interface (\w+) {$(.*?)^}", (WEB / "types.d.ts").read_text(), re.M | re.S)
    assert interfaces
    for name, body in interfaces:
        assert set(re.findall(r"^  (\w+)\??:", body, re.M)) <= schemas[name]["properties"].keys(), name


def test_an_upload_leaves_out_the_folders_that_an_import_does():
    [listed] = re.findall(r"SYSTEM_NAMES = \[(.*?)\]", (WEB / "base/service/uploading.js").read_text(), re.S)
    assert {name.encode() for name in re.findall('"(.*?)"', listed)} == scan._SYSTEM_NAMES
