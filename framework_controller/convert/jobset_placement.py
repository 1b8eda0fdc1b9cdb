"""JobSet's exclusive placement: each Job has one rack, zone or node pool to itself."""

from framework_controller.convert import jobset_identity, topology
from framework_controller.convert.draft import Draft
from framework_controller.convert.replicated_jobs import ReplicatedJobs
from framework_controller.convert.role import Role

STEP_LABEL = "trainer.kubeflow.org/trainjob-ancestor-step"

_PREFIX = "alpha.jobset.sigs.k8s.io/"
_TOPOLOGY, _BY_NODE_LABEL = f"{_PREFIX}exclusive-topology", f"{_PREFIX}node-selector"
_JOB_KEY = f"{jobset_identity.PREFIX}job-key"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def keep(draft: Draft, jobs: ReplicatedJobs) -> None:
    draft.read_annotations |= {_TOPOLOGY, _BY_NODE_LABEL}
    for job in jobs.values():
        for kind in ("labels", "annotations"):
            for key in job.metadata.take(kind, dict, {}):
                if key not in (STEP_LABEL, _TOPOLOGY, _BY_NODE_LABEL):
                    job.metadata.warn((kind, key), "is left out, since there is no Job to carry it")
        job.metadata.skip("creationTimestamp")
        annotations = draft.metadata.get("annotations", {}) | job.metadata.take("annotations", dict, {})
        for role in job.roles if _TOPOLOGY in annotations else ():
            if _BY_NODE_LABEL in annotations:
                _select_labelled_nodes(role)
            else:
                _keep_together_and_apart(role, jobset_identity.job_key(draft, role), str(annotations[_TOPOLOGY]))
                if [each.name for each in topology.confined(draft)] == [role.name]:  # several Jobs need a domain each
                    topology.require(draft, str(annotations[_TOPOLOGY]), job.metadata, "annotations")


def _select_labelled_nodes(role: Role) -> None:
    job = "{{FC_FRAMEWORK_NAMESPACE}}_{{FC_FRAMEWORK_NAME}}-" + role.name
    role.part(dict, "spec", "nodeSelector")[f"{_PREFIX}namespaced-job"] = job
    toleration = {"key": f"{_PREFIX}no-schedule", "operator": "Exists", "effect": "NoSchedule"}
    role.part(list, "spec", "tolerations").append(toleration)


def _keep_together_and_apart(role: Role, job_key: str, topology_key: str) -> None:
    others = [{"key": _JOB_KEY, "operator": "Exists"}, {"key": _JOB_KEY, "operator": "NotIn", "values": [job_key]}]
    role.part(list, "spec", "affinity", "podAffinity", _REQUIRED).append(
        {"topologyKey": topology_key, "labelSelector": {"matchLabels": {_JOB_KEY: job_key}}}
    )
    role.part(list, "spec", "affinity", "podAntiAffinity", _REQUIRED).append(
        {"topologyKey": topology_key, "labelSelector": {"matchExpressions": others}, "namespaceSelector": {}}
    )
