"""Train a small CNN asynchronously, with TensorFlow parameter servers over gRPC.

It takes its place in the cluster from the same four flags as tf_cnn_benchmarks. Each worker trains on its own share
of the images. Worker 0 then waits for the others, measures accuracy on held-out images and writes the checkpoint.
"""

import argparse
import os
import sys
import time
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import images
import numpy as np
import tensorflow.compat.v1 as tf

SAVE_EVERY_SEC = 60


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--job_name", choices=("ps", "worker"), required=True)
    parser.add_argument("--task_index", type=int, default=0)
    parser.add_argument("--ps_hosts", type=host_list, required=True, help="host:port,host:port")
    parser.add_argument("--worker_hosts", type=host_list, required=True, help="host:port,host:port")
    parser.add_argument("--data_dir", type=Path, help="cifar-10-batches-py; without it, scikit-learn's digits")
    parser.add_argument("--train_dir", type=Path, help="for checkpoints, on a volume that the servers share too")
    parser.add_argument("--num_batches", type=int, default=300, help="of each worker")
    parser.add_argument("--batch_size", type=int, default=32)
    parser.add_argument("--learning_rate", type=float, default=0.001)
    flags = parser.parse_args()
    if not 0 <= flags.task_index < len(flags.ps_hosts if flags.job_name == "ps" else flags.worker_hosts):
        parser.error(f"--task_index={flags.task_index} has no entry in --{flags.job_name}_hosts")
    return flags


def host_list(text: str) -> list[str]:
    hosts = text.split(",")
    if not all(host.rpartition(":")[2].isdigit() for host in hosts):
        raise argparse.ArgumentTypeError(f"{text!r} is not host:port,host:port; was FB_<ROLE>_PORT set?")
    return hosts


class Model:
    def __init__(self, shape: tuple[int, ...], learning_rate: float) -> None:
        self.pixels = tf.placeholder(tf.float32, (None, *shape))
        self.labels = tf.placeholder(tf.int64, (None,))
        hidden = self.pixels - 0.5
        for name, channels in (("conv1", 16), ("conv2", 32)):
            kernel = tf.get_variable(f"{name}/kernel", (3, 3, hidden.shape[-1], channels))
            hidden = tf.nn.relu(tf.nn.conv2d(hidden, kernel, 1, "SAME") + bias(name, channels))
            hidden = tf.nn.max_pool2d(hidden, 2, 2, "SAME")
        hidden = tf.reshape(hidden, (-1, hidden.shape[1:].num_elements()))
        logits = dense("logits", tf.nn.relu(dense("dense", hidden, 64)), images.CLASSES)
        self.loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=self.labels, logits=logits))
        self.step = tf.train.get_or_create_global_step()
        self.train = tf.train.AdamOptimizer(learning_rate).minimize(self.loss, self.step)
        self.guesses = tf.argmax(logits, axis=1)


def bias(layer: str, size: int) -> tf.Variable:
    return tf.get_variable(f"{layer}/bias", (size,), initializer=tf.zeros_initializer())


def dense(name: str, inputs: tf.Tensor, size: int) -> tf.Tensor:
    return inputs @ tf.get_variable(f"{name}/kernel", (inputs.shape[-1], size)) + bias(name, size)


def work(flags: argparse.Namespace, cluster: tf.train.ClusterSpec, server: tf.distribute.Server) -> None:
    index, workers, servers = flags.task_index, len(flags.worker_hosts), len(flags.ps_hosts)
    training, held_out = images.load(flags.data_dir)
    by_size = LeastLoaded(servers)
    with tf.device(
        tf.train.replica_device_setter(worker_device=f"/job:worker/task:{index}", cluster=cluster, ps_strategy=by_size)
    ):
        model = Model(training.pixels.shape[1:], flags.learning_rate)
        # Saved with the weights, so that after a retry each worker goes on from where it was.
        done = [tf.get_variable(f"batches_done/{each}", initializer=0, trainable=False) for each in range(workers)]
        with tf.control_dependencies([model.train]):
            train = done[index].assign_add(1)
    saver = tf.train.Saver(sharded=True, max_to_keep=2)  # each server writes its own shard
    manager = tf.train.SessionManager(ready_op=tf.report_uninitialized_variables(), recovery_wait_secs=0.5)
    # Workers talk to the servers only, so one that finishes early is not missed.
    config = tf.ConfigProto(device_filters=["/job:ps", f"/job:worker/task:{index}"])
    if index == 0:
        directory = flags.train_dir and str(flags.train_dir)
        session = manager.prepare_session(
            server.target, tf.global_variables_initializer(), saver, directory, config=config
        )
        for task in range(servers):
            held = [each.op.name for each in tf.trainable_variables() if each.device == f"/job:ps/task:{task}"]
            print(f"ps {task} holds {', '.join(held) or 'no weights'}")
    else:
        session = manager.wait_for_session(server.target, config)

    def save() -> str:
        flags.train_dir.mkdir(parents=True, exist_ok=True)
        return saver.save(session, str(flags.train_dir / "model"), model.step, write_meta_graph=False)

    saves = index == 0 and flags.train_dir
    own_share = np.arange(index, len(training.labels), workers)
    random, last_save = np.random.default_rng(index), time.monotonic()
    for batch in range(session.run(done[index]) + 1, flags.num_batches + 1):
        chosen = random.choice(own_share, flags.batch_size)
        feed = {model.pixels: training.pixels[chosen], model.labels: training.labels[chosen]}
        loss, _ = session.run([model.loss, train], feed)
        if batch % 100 == 0 or batch == flags.num_batches:
            print(f"batch {batch} of {flags.num_batches}: loss {loss:.3f}")
        if saves and time.monotonic() - last_save > SAVE_EVERY_SEC:
            save()
            last_save = time.monotonic()
    if index != 0:
        return

    while min(session.run(done)) < flags.num_batches:
        time.sleep(0.2)
    parts = np.array_split(held_out.pixels, len(held_out.labels) // 500 + 1)
    guesses = np.concatenate([session.run(model.guesses, {model.pixels: part}) for part in parts])
    print(f"accuracy {np.mean(guesses == held_out.labels):.3f} on {len(guesses)} held-out images (chance is 0.1)")
    if saves:
        print(f"checkpoint {save()}")


class LeastLoaded:
    """Puts each variable on the server that holds the fewest numbers so far."""

    def __init__(self, servers: int) -> None:
        self._loads = [0] * servers

    def __call__(self, operation: tf.Operation) -> int:
        server = self._loads.index(min(self._loads))
        if operation.type == "VarHandleOp":
            self._loads[server] += tf.TensorShape(operation.get_attr("shape")).num_elements()
        return server


def main() -> None:
    flags = parse_flags()
    sys.stdout.reconfigure(line_buffering=True)
    tf.disable_eager_execution()
    tf.logging.set_verbosity(tf.logging.ERROR)
    cluster = tf.train.ClusterSpec({"ps": flags.ps_hosts, "worker": flags.worker_hosts})
    server = tf.distribute.Server(cluster, job_name=flags.job_name, task_index=flags.task_index, protocol="grpc")
    if flags.job_name == "ps":
        print("serving variables until the workers are done")
        server.join()
    else:
        work(flags, cluster, server)


if __name__ == "__main__":
    main()
