"""Random Frameworks, and what people do to them while they run.

The choice of a deed and of its Framework never depends on what the controller has done, so a seed keeps its story.
"""

from tests.simulation.objects import LABEL, expanded, is_deleting, roles_in_force
from tests.support.build import job, policy, role, template, with_gpu
from tests.support.status import tasks

LARGE_SIZES = (100, 130)
_HIGH = {"priorityClassName": "high"}


def random_gang(rng):
    pick = rng.choice
    return {
        "queue": pick(("default", "default", "other")),
        "priority": pick((0, 0, 1)),
        "placementTimeoutSec": pick((5, 30)),
    } | pick(({}, {}, {}, {}, {"preemptible": True}, {"priorityClassName": "high"}))


class Users:
    def __init__(self, cluster, chance, gang_share, recovery_share, lineup=None):
        """With `lineup`, every job has "stages" or is "elastic"."""
        self._lineup = lineup
        self._recovery_share = recovery_share
        self._gang_share = gang_share
        self._server = cluster.server
        self._admission = cluster.admission
        self._chance = chance
        self._frameworks = self._server.objects["frameworks"]
        self._names = []
        self._roles = {}  # by Framework and name, for when a role comes back
        self._squatters = []

    def submit(self, name, large=False):
        rng = self._chance["specs"]
        self._names.append(name)
        first, second = self._roles[name] = [self._role(rng, each) for each in "ab"]
        if large:
            first["taskNumber"] = rng.choice(LARGE_SIZES)
            del template(first)["spec"]["containers"][0]["resources"]
        roles = [first, second][: rng.randint(1, 2)]
        spec = {"retryPolicy": _policy(rng)} | self._options(rng)
        roles = self._ordered(first, second) if self._lineup == "stages" else roles
        spec |= self._recovery(roles, large)
        spec |= self._elastic(first, spec) if self._lineup == "elastic" else {}
        self._server.create("frameworks", job(*roles, name=name, **spec), "user")

    def submit_rival(self):
        """A gang for which others must give way."""
        name = f"rival{len(self._server.log)}"
        needs = with_gpu(role(size=self._chance["rivals"].randint(1, 2), retry=policy(0)))
        self._server.create("frameworks", job(needs, name=name, retryPolicy=policy(0), gang=_HIGH), "user")

    def _ordered(self, first, second):
        rng = self._chance["order"]
        third = self._role(rng, "c")
        for later, earlier in ((second, "a"), (third, rng.choice(("a", "b", "b", "ab")))):
            states = ("Succeeded", "Succeeded", "Ready")
            later["dependsOn"] = [{"role": each, "state": rng.choice(states)} for each in earlier]
        for each in (first, second, third):
            if rng.random() < 0.3:
                del template(each)["spec"]["containers"][0]["resources"]
        return [first, second, third]

    def _elastic(self, first, spec):
        rng = self._chance["sizes"]
        first |= {"minTaskNumber": rng.randint(1, 2), "taskNumber": rng.randint(3, 5)}
        return {
            "gang": spec.get("gang", {}) | {"provider": "builtin"},
            "discovery": spec.get("discovery", {"presets": ["pytorch"]}),
            "recovery": spec.get("recovery", {"hangTimeoutSec": None}) | {"inPlace": True},
            "retryPolicy": spec["retryPolicy"] | {"retryDisruptions": True},
        }

    def _recovery(self, roles, large):
        rng = self._chance["recovery"]
        if large or rng.random() >= self._recovery_share:
            return {}
        recovery = {"inPlace": rng.random() < 0.85, "hangTimeoutSec": rng.choice((None, 5, 30))}
        if rng.random() < 0.2:
            return {"recovery": recovery}
        for each in roles:  # as a training job has it, so that most failures lead to a restart
            each["task"]["retryPolicy"] = policy(0)
            each["frameworkAttemptCompletionPolicy"] = {"minFailedTaskCount": 1}
        return {"recovery": recovery, "retryPolicy": policy(rng.choice((2, 9)), fancy=rng.random() < 0.3)}

    def _options(self, rng):
        pick = rng.choice
        options = {
            "keepPods": pick(("Failed", "All")),
            "suspend": True,
            "startTimeoutSec": pick((5, 60)),
            "activeDeadlineSec": pick((3, 30, 300)),
            "completedRetainSec": pick((0, 20)),
            "discovery": {"barrier": pick((True, False)), "presets": ["tensorflow", "volcano", "pytorch"]},
        }
        options = {key: value for key, value in options.items() if rng.random() < 0.15}
        gang = random_gang(rng) | {"provider": pick(("builtin",) * 5 + ("volcano",))}
        return options | ({"gang": gang} if rng.random() < self._gang_share else {})

    def _role(self, rng, name):
        pick = rng.choice
        thresholds = {"fail_at": pick((1, 1, 2, -1)), "succeed_at": pick((-1, -1, 1))}
        made = with_gpu(role(name, size=pick((1, 1, 2, 3)), retry=_policy(rng), **thresholds), pick((1, 1, 1, 2)))
        pod = template(made)["spec"]
        if rng.random() < 0.15:
            made["frameworkAttemptCompletionPolicy"]["succeededTaskIndexes"] = [0]
        if rng.random() < 0.15:
            made["task"]["mainContainer"] = "main"
            pod["containers"].append({"name": "sidecar"})
        if rng.random() < 0.15:
            made["task"]["maxContainerRestarts"] = pick((0, 2))
            pod["restartPolicy"] = "OnFailure"
        if rng.random() < 0.2:
            pod["initContainers"] = [{"name": "prepare"}]
        return made

    def obstruct(self):
        """Something that keeps the controller's requests from succeeding, until `let_all_end`."""
        deeds = (self._refuse_role, self._refuse_role, self._set_quota, self._forbid_deletion, self._take_name)
        self._do("obstacles", deeds)

    def pause(self):
        self._do("pauses", [self._toggle_suspension])

    def meddle(self):
        deeds = (self._delete_pod, self._delete_pod, self._strip_label, self._delete_config_map, self._rescale)
        deeds += (self._rescale, self._swap_role, self._set_execution, self._delete_framework, self._recreate)
        self._do("deeds", (*deeds, self._toggle_suspension, self._toggle_suspension, self._delete_companion))

    def _do(self, stream, deeds):
        rng = self._chance[stream]
        deed, name, own_rng = rng.choice(deeds), rng.choice(self._names), self._chance.about(stream, rng.random())
        if name in self._frameworks and not is_deleting(self._frameworks[name]):
            deed(name, own_rng)

    def let_all_end(self):
        """Remove every obstacle, release what is held, and stop what would never end."""
        self._admission.lift()
        while self._squatters:
            self._server.remove(*self._squatters.pop(), "user")
        for name, framework in list(self._frameworks.items()):
            spec = framework["spec"]
            endless = _is_endless(framework)
            if endless and spec.get("executionType") != "Stop":
                self._edit(name, executionType="Stop")
            elif spec.get("executionType") == "Create":
                self._edit(name, executionType="Start")
            if spec.get("suspend") and not endless:
                self._edit(name, suspend=False)

    def _edit(self, name, **spec):
        generation = self._frameworks[name]["metadata"]["generation"] + 1
        self._server.patch("frameworks", name, {"spec": spec, "metadata": {"generation": generation}}, "user")

    def _child(self, resource, framework, rng):
        names = sorted(
            name
            for name, item in self._server.objects[resource].items()
            if name.startswith(framework) and not is_deleting(item) and (resource, name) not in self._squatters
        )
        return rng.choice(names) if names else None

    def _delete_child(self, resource, framework, rng):
        if name := self._child(resource, framework, rng):
            self._server.delete(resource, name, "user")

    def _delete_pod(self, name, rng):
        self._delete_child("pods", name, rng)

    def _delete_config_map(self, name, rng):
        self._delete_child("configmaps", name, rng)

    def _delete_companion(self, name, rng):
        for resource in ("services", "podgroups"):
            self._delete_child(resource, name, rng)

    def _strip_label(self, name, rng):
        for resource in (rng.choice(("pods", "configmaps")), "services", "podgroups"):
            if child := self._child(resource, name, rng):
                self._server.patch(resource, child, {"metadata": {"labels": {LABEL: None}}}, "user")

    def _rescale(self, name, rng):
        roles = self._frameworks[name]["spec"]["taskRoles"]
        self._edit(
            name, taskRoles=[each | {"taskNumber": rng.randint(0, 3) + each.get("minTaskNumber", 0)} for each in roles]
        )

    def _swap_role(self, name, rng):
        first, *rest = self._frameworks[name]["spec"]["taskRoles"]
        self._edit(name, taskRoles=[first] if rest else [first, self._roles[name][1]])

    def _set_execution(self, name, rng):
        self._edit(name, executionType=rng.choice(("Stop", "Create", "Start")))

    def _toggle_suspension(self, name, rng):
        self._edit(name, suspend=not self._frameworks[name]["spec"].get("suspend"))

    def _delete_framework(self, name, rng):
        self._server.delete("frameworks", name, "user", propagation="Foreground")

    def _recreate(self, name, rng):
        spec = self._frameworks[name]["spec"]
        self._server.delete("frameworks", name, "user")
        self._server.create("frameworks", job(name=name, **spec), "user")

    def _refuse_role(self, name, rng):
        self._admission.refused_roles[name, rng.choice("ab")] = rng.choice(("denied", "invalid"))

    def _set_quota(self, name, rng):
        self._admission.pod_quota, self._admission.contention = rng.choice((0, 2, 4, None)), rng.choice((0, 0.3))

    def _forbid_deletion(self, name, rng):
        self._admission.forbids_deletion = True

    def _take_name(self, framework, rng):
        resource, suffix = rng.choice((("services", ""), ("configmaps", "-attempt"), ("pods", "-a-0")))
        if (name := framework + suffix) not in self._server.objects[resource]:
            self._server.create(resource, {"metadata": {"name": name}, "spec": {"schedulerName": "nobody"}}, "user")
            self._squatters.append((resource, name))


def _policy(rng):
    pick = rng.choice
    options = {"avoidFailedNodes": pick((True, False)), "retryDisruptions": pick((True, False, False))}
    return policy(pick((0, 0, 1, 2, -1, -2)), fancy=pick((True, False))) | options


def _is_endless(framework):
    spec, status = framework["spec"], framework.get("status")
    policies = [spec["retryPolicy"], *(each["task"]["retryPolicy"] for each in spec["taskRoles"])]
    to_run = roles_in_force(expanded(framework), (None, "AwaitsReady", "RunsOn", "Later"))
    if any(each["maxRetryCount"] == -2 for each in policies) or not any(role["taskNumber"] for role in to_run):
        return True
    # A barrier waits for every task's address, also for that of one that has ended for good without any.
    if not (status and spec.get("discovery", {}).get("barrier")) or status["attemptStatus"]["completionStatus"]:
        return False
    ended = [task for task in tasks(status) if task["state"] == "Completed" and not task["deletionPending"]]
    return any(not task["attemptStatus"]["podIP"] for task in ended)
