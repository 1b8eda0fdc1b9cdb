"""Each process contributes a number, and all of them see all numbers."""

import os

import jax
from jax.experimental import multihost_utils

# JAX reads JAX_COORDINATOR_ADDRESS by itself.
jax.distributed.initialize(
    num_processes=int(os.environ["JAX_NUM_PROCESSES"]), process_id=int(os.environ["JAX_PROCESS_ID"])
)
gathered = multihost_utils.process_allgather(jax.numpy.array(10 + jax.process_index()))
print(f"process {jax.process_index()} of {jax.process_count()} gathered {gathered.tolist()}")
