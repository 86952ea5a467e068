import errno
import io

import pytest

from likelens.app.errors import DiskFull
from likelens.app.settings import Settings
from likelens.app.storage.files.blobs import Blobs
from likelens.core.errors import Unavailable

SHA256 = "a" * 64


@pytest.mark.parametrize("kind", ["originals", "thumbnails"])
@pytest.mark.parametrize(("code", "expected"), [(errno.ENOSPC, DiskFull), (errno.EPERM, Unavailable)])
def test_a_failed_write_is_told_by_its_number_and_keeps_the_old_file(tmp_path, kind, code, expected):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            raise OSError(code, "in any language", str(tmp_path))

    blobs = Blobs(tmp_path, Settings(data_dir=tmp_path))
    blobs.put(kind, SHA256, io.BytesIO(b"old"))
    with pytest.raises(expected) as raised:
        blobs.put(kind, SHA256, Failing())
    assert raised.type is expected and str(tmp_path) not in str(raised.value)
    assert [path.read_bytes() for path in tmp_path.glob(f"{kind}/*/*")] == [b"old"]
