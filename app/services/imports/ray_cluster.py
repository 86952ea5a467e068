"""Connecting to a Ray cluster, and choosing what its tasks ask for. It needs the extra `ray`."""

import logging
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import ray
from ray._private import services
from ray._private.node import Node
from ray._private.parameter import RayParams
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from likelens.app.settings import Settings
from likelens.core.errors import Unavailable
from likelens.core.features.extractor import CPU

_TASKS_PER_GPU = 4
"""At most. Each loads a copy of the model, and several keep the GPU busy while the others decode."""


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Connect to a cluster. Ray takes HOST:PORT only from its nodes, so another machine first becomes one."""
    with ExitStack() as stack:
        host, _, port = address.rpartition(":")
        try:
            if "://" not in address and port.isdigit() and not _is_node(host.strip("[]"), int(port)):
                stack.enter_context(_as_node(address))
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, ValueError, RuntimeError, ImportError, ray.exceptions.RayError) as error:
            raise Unavailable(f"The Ray cluster at {address} cannot be used: {error}") from error
        stack.callback(ray.shutdown)
        yield


def _is_node(host: str, port: int) -> bool:
    """Tell whether a process on this machine belongs to the cluster. Raises `Unavailable` if that does not answer."""
    try:
        with socket.create_connection((host, port), timeout=10) as connection:
            here, there = connection.getsockname()[0], connection.getpeername()[0]
    except (OSError, OverflowError) as error:
        raise Unavailable(f"No Ray cluster answers at {host}:{port}.") from error
    known = (each.rpartition(":") for each in services.find_gcs_addresses())
    return any(
        at == str(port) and (here == there or name.strip("[]") in (host, there)) for name, _, at in known
    )


@contextmanager
def _as_node(address: str) -> Iterator[None]:
    """Run a node that takes no tasks, as `ray start` does. Unlike that command's, it ends with this process."""
    options = RayParams(
        gcs_address=services.canonicalize_bootstrap_address(address),
        node_ip_address=services.get_node_ip_address(address),
        num_cpus=0,
        num_gpus=0,
        object_store_memory=512 << 20,
        min_worker_port=10_002,  # the ports that `ray start` uses, and so that firewalls leave open
        max_worker_port=19_999,
    )
    node = Node(options, head=False, shutdown_at_exit=False, spawn_reaper=True)
    try:
        yield
    finally:
        node.kill_all_processes(check_alive=False, allow_graceful=True)


def gpu_share() -> float:
    """Return the share of a GPU that a task asks for: none, unless a node has one and is set to use it."""
    for node in ray.nodes():
        resources = node["Resources"]
        if node["Alive"] and resources.get("GPU") and resources.get("CPU"):
            there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)
            if ray.get(ray.remote(num_cpus=0, scheduling_strategy=there)(_uses_gpu).remote()):
                return 1 / min(_TASKS_PER_GPU, max(1, int(resources["CPU"] // resources["GPU"])))
    return 0


def _uses_gpu() -> bool:
    return Settings().providers[:1] != (CPU,)
