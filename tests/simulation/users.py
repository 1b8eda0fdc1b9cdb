"""Random Frameworks, and what people do to them while they run."""

from tests.simulation.server import LABEL, is_deleting
from tests.support.build import job, policy, role, template


def random_gang(rng):
    pick = rng.choice
    return {
        "queue": pick(("default", "default", "other")),
        "priority": pick((0, 0, 1)),
        "placementTimeoutSec": pick((5, 30)),
    }


class Users:
    def __init__(self, server, rng, gang_share):
        self._gang_share = gang_share
        self._server = server
        self._rng = rng
        self._frameworks = server.objects["frameworks"]
        self._policies = {}  # by role, for when it comes back

    def submit(self, name):
        roles = [self._role(each) for each in "ab"[: self._rng.randint(1, 2)]]
        self._server.create("frameworks", job(*roles, name=name, retryPolicy=self._policy(), **self._options()), "user")

    def _options(self):
        pick = self._rng.choice
        options = {
            "keepPods": pick(("Failed", "All")),
            "suspend": True,
            "startTimeoutSec": pick((5, 60)),
            "activeDeadlineSec": pick((3, 30, 300)),
            "completedRetainSec": pick((0, 20)),
            "discovery": {"barrier": pick((True, False)), "presets": ["tensorflow", "volcano"]},
        }
        options = {key: value for key, value in options.items() if self._rng.random() < 0.15}
        return options | ({"gang": random_gang(self._rng)} if self._rng.random() < self._gang_share else {})

    def _policy(self):
        pick = self._rng.choice
        return policy(pick((0, 0, 1, 2, -1, -2)), fancy=pick((True, False))) | {"avoidFailedNodes": pick((True, False))}

    def _role(self, name):
        pick = self._rng.choice
        retry = self._policies.setdefault(name, self._policy())
        thresholds = {"fail_at": pick((1, 1, 2, -1)), "succeed_at": pick((-1, -1, 1))}
        made = role(name, size=pick((1, 1, 2, 3)), retry=retry, **thresholds)
        pod = template(made)["spec"]
        if self._rng.random() < 0.15:
            made["frameworkAttemptCompletionPolicy"]["succeededTaskIndexes"] = [0]
        if self._rng.random() < 0.15:
            made["task"]["mainContainer"] = "main"
            pod["containers"].append({"name": "sidecar"})
        if self._rng.random() < 0.15:
            made["task"]["maxContainerRestarts"] = pick((0, 2))
            pod["restartPolicy"] = "OnFailure"
        return made

    def meddle(self):
        deeds = (self._delete_pod, self._delete_pod, self._strip_label, self._delete_config_map, self._rescale)
        deeds += (self._rescale, self._swap_role, self._set_execution, self._delete_framework, self._recreate)
        self._rng.choice((*deeds, self._toggle_suspension, self._toggle_suspension))()

    def let_all_end(self):
        """Release what is held, and stop what would never end."""
        for name, framework in list(self._frameworks.items()):
            spec = framework["spec"]
            policies = [spec["retryPolicy"], *(each["task"]["retryPolicy"] for each in spec["taskRoles"])]
            endless = any(each["maxRetryCount"] == -2 for each in policies)
            if endless or not any(each["taskNumber"] for each in spec["taskRoles"]):
                self._edit(name, executionType="Stop")
            elif spec.get("executionType") == "Create":
                self._edit(name, executionType="Start")
            if spec.get("suspend") and not endless:
                self._edit(name, suspend=False)

    def _any(self, resource):
        names = [name for name, item in self._server.objects[resource].items() if not is_deleting(item)]
        return self._rng.choice(names) if names else None

    def _edit(self, name, **spec):
        generation = self._frameworks[name]["metadata"]["generation"] + 1
        self._server.patch("frameworks", name, {"spec": spec, "metadata": {"generation": generation}}, "user")

    def _delete_pod(self):
        if name := self._any("pods"):
            self._server.delete("pods", name, "user")

    def _delete_config_map(self):
        if name := self._any("configmaps"):
            self._server.delete("configmaps", name, "user")

    def _strip_label(self):
        resource = self._rng.choice(("pods", "configmaps"))
        if name := self._any(resource):
            self._server.patch(resource, name, {"metadata": {"labels": {LABEL: None}}}, "user")

    def _rescale(self):
        if name := self._any("frameworks"):
            roles = self._frameworks[name]["spec"]["taskRoles"]
            self._edit(name, taskRoles=[each | {"taskNumber": self._rng.randint(0, 3)} for each in roles])

    def _swap_role(self):
        if name := self._any("frameworks"):
            first, *rest = self._frameworks[name]["spec"]["taskRoles"]
            self._edit(name, taskRoles=[first] if rest else [first, self._role("b")])

    def _set_execution(self):
        if name := self._any("frameworks"):
            self._edit(name, executionType=self._rng.choice(("Stop", "Create", "Start")))

    def _toggle_suspension(self):
        if name := self._any("frameworks"):
            self._edit(name, suspend=not self._frameworks[name]["spec"].get("suspend"))

    def _delete_framework(self):
        if name := self._any("frameworks"):
            self._server.delete("frameworks", name, "user", propagation="Foreground")

    def _recreate(self):
        if name := self._any("frameworks"):
            self._server.delete("frameworks", name, "user")
            self.submit(name)
