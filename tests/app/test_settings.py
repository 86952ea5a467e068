"""Reading the settings from the environment."""

import pytest
from pydantic import ValidationError

from likelens.app.settings import Settings


def test_settings_strip_whitespace_and_expand_the_home_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("LIKELENS_ADMIN_KEY", "from a file\n")
    monkeypatch.setenv("LIKELENS_S3_SECRET_KEY", "from another\r\n")
    monkeypatch.setenv("LIKELENS_IMPORT_ROOTS", "~/one, ~/two")
    for name in ("data", "cache", "model"):
        monkeypatch.setenv(f"LIKELENS_{name.upper()}_DIR", f"~/{name}")
    settings = Settings()
    assert settings.admin_key.get_secret_value() == "from a file"
    assert settings.s3_secret_key.get_secret_value() == "from another"
    folders = [*settings.import_roots, settings.data_dir, settings.cache_dir, settings.model_dir]
    assert folders == [tmp_path / name for name in ("one", "two", "data", "cache", "model")]


@pytest.mark.parametrize("key", ["sécret", "two\nlines", " "])
def test_an_admin_key_that_is_invalid_in_a_header_is_refused(key):
    with pytest.raises(ValidationError, match="only ASCII"):
        Settings(admin_key=key)
