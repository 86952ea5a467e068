import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

settings.register_profile(
    "quick",
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")
# Hypothesis also draws the literals of whichever of our modules are imported by then, so a test's examples would
# turn on the tests that ran before it. It has no setting for this.
providers._get_local_constants = lambda: providers._local_constants


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the garbage collector from walking the imported modules again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(10_000)
        gc.enable()


@pytest.fixture(scope="session")
def real_data():
    """The folder of public research data, which is no part of the project."""
    folder = os.environ.get("LIKELENS_TEST_DATA")
    if not folder:
        pytest.skip("set LIKELENS_TEST_DATA to a folder of real data to run this test")
    return Path(folder).resolve()
