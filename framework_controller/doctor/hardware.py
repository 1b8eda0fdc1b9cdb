"""What the queue can know of this cluster. None of it is a failure."""

from collections.abc import Iterator, Sequence

from framework_controller.access.session import Session, any_object
from framework_controller.api import names, network
from framework_controller.kube.errors import ApiError
from framework_controller.occupancy import GpuNode


def described(nodes: Sequence[GpuNode]) -> Iterator[str]:
    with_gpus = [node for node in nodes if node.size]
    yield f"GPUs: {sum(node.size for node in with_gpus)}, on {len(with_gpus)} of {len(nodes)} nodes"
    levels = [f"{count} of {level}" for level, count in network.spread(node.place for node in nodes).items()]
    yield f"Topology: {', '.join(levels) or 'no known label; if the nodes have others, set topologyLevels'}"
    troubled = [f"{node.name} ({node.why})" for node in nodes if node.why]
    yield f"Health signals: {names.some(troubled, 3) or 'no node shows one'}"


def autoscaler(session: Session) -> str:
    unseen = []
    with any_object(session) as api:
        for name, path in names.SIGNS_OF_AN_AUTOSCALER.items():
            try:
                api.get(path)
                return f"Autoscaler: {name}"
            except ApiError as error:
                unseen += [name] * (error.status != 404)
    return "Autoscaler: none found" + (f", but you may not look for {' or '.join(unseen)}" if unseen else "")
