"""The device mesh, and one rule for splitting arrays over it."""

import math
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from emoanim.errors import InputError

DATA, FSDP = "data", "fsdp"
_SMALLEST_SPLIT = 2**12  # Elements. Gathering a smaller array costs more than holding it.


def make_mesh(fsdp: int) -> Mesh:
    """Devices are in the order of their hosts, so that each host's rows of a batch are adjacent."""
    devices = sorted(jax.devices(), key=lambda device: (device.process_index, device.id))
    if len(devices) % fsdp:
        raise InputError(f"scale.fsdp is {fsdp}, which doesn't divide the {len(devices)} devices")
    return Mesh(np.reshape(devices, (-1, fsdp)), (DATA, FSDP), axis_types=(AxisType.Auto,) * 2)


def by_rows(mesh: Any) -> NamedSharding:
    return NamedSharding(mesh, P((DATA, FSDP)))


def replicated(mesh: Any) -> NamedSharding:
    return NamedSharding(mesh, P())


def split_large_arrays(tree: Any, mesh: Any) -> Any:
    """Shardings that split each large matrix on its largest axis that divides."""

    def rule(array: Any) -> NamedSharding:
        axes = [axis for axis, size in enumerate(array.shape) if size % mesh.shape[FSDP] == 0]
        if array.ndim < 2 or not axes or math.prod(array.shape) < _SMALLEST_SPLIT:
            return replicated(mesh)
        largest = max(axes, key=lambda axis: array.shape[axis])
        return NamedSharding(mesh, P(*[None] * largest, FSDP))

    return jax.tree.map(rule, tree)


def place(tree: Any, shardings: Any) -> Any:
    """From arrays that every host holds in full."""
    return jax.tree.map(
        lambda array, sharding: jax.make_array_from_callback(
            np.shape(array), sharding, np.asarray(array).__getitem__
        ),
        tree,
        shardings,
    )


def place_batch(batch: dict[str, np.ndarray], mesh: Mesh) -> dict[str, jax.Array]:
    """From this host's rows."""
    return jax.make_array_from_process_local_data(by_rows(mesh), batch)


def gather(tree: Any, mesh: Mesh) -> Any:
    """To NumPy on every host, one array at a time, so that no device holds them all."""
    whole = jax.jit(_identity, out_shardings=replicated(mesh))
    return jax.tree.map(lambda a: np.array(a if a.is_fully_addressable else whole(a)), tree)


def check_hosts_agree(value: int, what: str) -> None:
    if jax.process_count() > 1 and np.ptp(multihost_utils.process_allgather(np.int32(value))):
        raise InputError(f"the hosts disagree on {what}")


def _identity(array: jax.Array) -> jax.Array:
    return array
