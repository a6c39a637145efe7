"""The device mesh for data parallelism and FSDP, and one rule for sharding arrays over it."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import mesh_utils, multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from emoanim.errors import InputError

DATA, FSDP = "data", "fsdp"
_SMALLEST_SPLIT = 2**12  # Elements. Gathering a smaller array costs more than holding it.


def make_mesh(fsdp: int) -> Mesh:
    return Mesh(arrange(jax.devices(), fsdp), (DATA, FSDP), axis_types=(AxisType.Auto,) * 2)


def arrange(devices: Sequence[Any], fsdp: int) -> np.ndarray:
    """Puts the FSDP axis, which carries most traffic, on the fastest links.

    A slice is a group of devices with such links: a TPU slice, or the GPUs of one NVLink domain.
    """
    count, slices = len(devices), len({getattr(device, "slice_index", 0) for device in devices})
    if count % fsdp:
        raise InputError(f"scale.fsdp is {fsdp}, which doesn't divide the {count} devices")
    if slices == 1:
        shape = count // fsdp, fsdp
        return mesh_utils.create_device_mesh(shape, devices, allow_split_physical_axes=True)
    within = math.gcd(fsdp, count // slices)
    inner, outer = (count // slices // within, within), (slices * within // fsdp, fsdp // within)
    return mesh_utils.create_hybrid_device_mesh(
        inner, outer, devices, allow_split_physical_axes=True
    )


def by_rows(mesh: Any) -> NamedSharding:
    return NamedSharding(mesh, P((DATA, FSDP)))


def replicated(mesh: Any) -> NamedSharding:
    return NamedSharding(mesh, P())


def own_rows(mesh: Mesh, batch_size: int) -> list[int]:
    """Returns the rows of a batch that lie on this host's devices. They needn't be neighbours."""
    parts = by_rows(mesh).addressable_devices_indices_map((batch_size,)).values()
    return sorted(row for part in parts if part for row in range(batch_size)[part[0]])


def split_large_arrays(tree: Any, mesh: Any) -> Any:
    """Returns FSDP shardings, which split each large matrix on its largest axis that divides."""

    def rule(array: Any) -> NamedSharding:
        axes = [axis for axis, size in enumerate(array.shape) if size % mesh.shape[FSDP] == 0]
        if array.ndim < 2 or not axes or math.prod(array.shape) < _SMALLEST_SPLIT:
            return replicated(mesh)
        largest = max(axes, key=lambda axis: array.shape[axis])
        return NamedSharding(mesh, P(*[None] * largest, FSDP))

    return jax.tree.map(rule, tree)


def of(tree: Any) -> Any:
    return jax.tree.map(lambda array: array.sharding, tree)


def place(tree: Any, shardings: Any) -> Any:
    """Puts arrays that every host holds in full on the devices."""
    return jax.tree.map(
        lambda array, sharding: jax.make_array_from_callback(
            np.shape(array), sharding, np.asarray(array).__getitem__
        ),
        tree,
        shardings,
    )


def place_batch(batch: Any, mesh: Mesh) -> Any:
    """Makes a global batch from this host's rows."""
    # A copy, or JAX would keep the readers' shared memory alive, at times past the end of the run.
    return jax.make_array_from_process_local_data(by_rows(mesh), jax.tree.map(np.array, batch))


def gather(tree: Any, mesh: Mesh) -> Any:
    """Copies arrays to NumPy on every host, one at a time, so that no device holds them all."""
    whole = jax.jit(_identity, out_shardings=replicated(mesh))
    return jax.tree.map(lambda a: np.array(a if a.is_fully_addressable else whole(a)), tree)


def check_hosts_agree(value: int, what: str) -> None:
    if jax.process_count() > 1 and np.ptp(multihost_utils.process_allgather(np.int32(value))):
        raise InputError(f"the hosts disagree on {what}")


def _identity(array: jax.Array) -> jax.Array:
    return array
