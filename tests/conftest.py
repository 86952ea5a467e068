import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public research data, which is no part of the project."""
    folder = os.environ.get("LIKELENS_TEST_DATA")
    if not folder:
        pytest.skip("set LIKELENS_TEST_DATA to a folder of real data to run this test")
    return Path(folder).resolve()
