"""Jobs that save before a planned stop, are held when they fail, run in slices, and are updated."""

from framework_controller.api import names
from tests.simulation.agents import Agent
from tests.simulation.users import Users
from tests.support.virtual_time import now


class SavingAgent(Agent):
    """Its trainer may have no handler, save and exit, save and go on, or never get done."""

    _save = _saved_at = None

    def _run(self):
        self._save = self._saved_at = None
        super()._run()

    def _follow_order(self):
        if (self._order["command"], self._phase, self._save) == ("Save", "Running", None):
            self._save, self._result = self._fate.choice(
                (("NoHandler",) * 2, *(("Asked", e) for e in ("Ended", "Saved", "Asked")))
            )
            self._saved_at = now() + self._fate.choice((0.1, 3, 12))
        super()._follow_order()

    def _follow_command(self):
        if not (self._save and self.is_live and self._phase == "Running"):
            return super()._follow_command()
        if now() >= self._saved_at:
            self._save = self._result
        if self._save == "Ended" or (self._ends_at and now() >= self._ends_at):
            self._ends_at = now()
            self._enter("Stopping")
            super()._follow_command()
        return None

    def _more_state(self):
        return {"save": self._save}


class SavingUsers(Users):
    def __init__(self, cluster, *others):
        super().__init__(cluster, *others)
        cluster.agents.make = SavingAgent

    def meddle(self):
        deeds = self._update, self._update, self._toggle_suspension, self._delete_pod, lambda *_: self.submit_rival()
        self._do("savers' deeds", deeds) if self._chance["savers"].random() < 0.6 else super().meddle()

    def _recovery(self, roles, large):
        spec, rng = super()._recovery(roles, large), self._chance["saves"]
        spec["recovery"] |= {"saveSignal": "SIGUSR1", "saveTimeoutSec": rng.choice((2, 20))}
        spec["recovery"] |= rng.choice(({}, {"inPlace": True, "holdOnFailureSec": rng.choice((5, 60))}))
        return spec

    def _options(self, rng):
        options = super()._options(rng)
        if options.get("gang", {}).get("provider") == "builtin" and rng.random() < 0.5:
            options["gang"]["requeueAfterSec"] = 200
        return options

    def _update(self, name, rng):
        self._server.patch(
            "frameworks", name, {"metadata": {"annotations": {names.RESTART_ANNOTATION: str(rng.random())}}}, "user"
        )
