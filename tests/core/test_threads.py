import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from likelens.core.threads import on_all_cores


def blas_threads(_=None):
    np.eye(2) @ np.eye(2)
    return min(each["num_threads"] for each in threadpool_info() if each.get("threading_layer") == "pthreads")


def test_blas_has_one_thread_until_the_last_of_overlapping_pools_ends():
    with threadpool_limits(2):
        first, second = on_all_cores(blas_threads, range(2)), on_all_cores(blas_threads, range(2))
        assert (next(first), next(second), *first) == (1, 1, 1)
        assert blas_threads() == 1
        second.close()
        assert blas_threads() == 2
