"""The simulation must be able to fail: each of these bugs is put into the controller, and has to be found."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import pytest
from msgspec import structs

from framework_controller.agent.lease import Witness
from framework_controller.api import codes, growth
from framework_controller.api.status import FrameworkOutcome
from framework_controller.controller.executor import Executor
from framework_controller.reconcile import advance, elastic, judge
from framework_controller.reconcile.admission import gate, placement
from framework_controller.reconcile.agents import leases, watched
from framework_controller.reconcile.bad_nodes import claims, signals
from framework_controller.reconcile.judge import completion
from framework_controller.reconcile.model import expectations, retry, statuses
from framework_controller.reconcile.model.actions import Delete
from framework_controller.reconcile.model.children import Children, Presence
from framework_controller.reconcile.model.expectations import Expectations
from framework_controller.reconcile.model.verdict import EndAttempt, ends_with
from framework_controller.reconcile.ordering import succession
from framework_controller.reconcile.restart import hangs, steps
from framework_controller.reconcile.restart import rules as restart_rules
from framework_controller.scheduler import victims
from framework_controller.scheduler.decision import Decision
from framework_controller.scheduler.ledger import Ledger
from framework_controller.scheduler.steps import reserve
from framework_controller.scheduler.transaction import Transaction
from tests.simulation.schedule import complaints


def change_rule(monkeypatch, name, change):
    """`change` turns the rule's answer into a wrong one."""
    (rule,) = (each for each in judge.RULES if each.name == name)
    wrong = replace(rule, test=lambda *arguments: change(rule.test(*arguments)))
    monkeypatch.setattr(judge, "RULES", [wrong if each is rule else each for each in judge.RULES])


def change_retry(monkeypatch, change):
    decide = retry.decide
    monkeypatch.setattr(retry, "decide", lambda policy, holder: change(decide(policy, holder)))


def always_succeed(monkeypatch):
    success = codes.SUCCEEDED.outcome(FrameworkOutcome, "")

    def succeed(answer):
        return answer and EndAttempt(structs.replace(success, trigger=answer.outcome.trigger))

    change_rule(monkeypatch, "completion", succeed)


def ignore_stop(monkeypatch):
    change_rule(monkeypatch, "Stop", lambda answer: None)


def put_suspension_before_completion(monkeypatch):
    rules = {each.name: each for each in judge.RULES}
    rules["completion"], rules["suspension"] = rules["suspension"], rules["completion"]
    monkeypatch.setattr(judge, "RULES", list(rules.values()))


def count_an_uncounted_retry(monkeypatch):
    change_retry(monkeypatch, lambda decision: decision and replace(decision, counted=True))


def retry_once_too_often(monkeypatch):
    decide = retry.decide

    def with_one_more(policy, holder):
        limit = policy.max_retry_count
        return decide(structs.replace(policy, max_retry_count=limit + (limit > 0)), holder)

    monkeypatch.setattr(retry, "decide", with_one_more)


def never_retry_a_transient_failure(monkeypatch):
    change_retry(
        monkeypatch, lambda decision: decision if decision and (decision.counted or decision.is_pause) else None
    )


def open_the_gate_early(monkeypatch):
    entry = gate.entry
    monkeypatch.setattr(gate, "entry", lambda attempt, is_open: entry(attempt, True))


def admit_a_gang_in_part(monkeypatch):
    monkeypatch.setattr(placement, "is_whole", lambda inputs, status, gang: gang.placed_tasks > 0)


def fail_a_task_that_is_over_quota(monkeypatch):
    final = expectations._final_refusal
    monkeypatch.setattr(
        expectations, "_final_refusal", lambda error: codes.POD_REFUSED if error.is_over_quota else final(error)
    )


def delete_evidence_before_storing(monkeypatch):
    real_store = Executor._store

    async def store_unless_deleting(self, key, entry, framework, plan):
        if not any(isinstance(action, Delete) for action in plan.actions):
            await real_store(self, key, entry, framework, plan)

    monkeypatch.setattr(Executor, "_store", store_unless_deleting)


def believe_the_watch(monkeypatch):
    monkeypatch.setattr(Children, "left_watch", lambda self, child: self._record(child, Presence.GONE))


def forget_the_last_leader(monkeypatch):
    monkeypatch.setattr(Expectations, "took_over", lambda *_: None)


def restart_before_all_have_stopped(monkeypatch):
    not_stopped = steps.not_stopped
    monkeypatch.setattr(steps, "not_stopped", lambda *given: [each for each in not_stopped(*given) if not each.is_open])


def believe_a_report_of_an_earlier_run(monkeypatch):
    watch = watched.watch
    monkeypatch.setattr(watched, "watch", lambda *given: replace(each := watch(*given), current=each.heard))


def restart_for_free(monkeypatch):
    restart_for = restart_rules._restart_for
    monkeypatch.setattr(
        restart_rules,
        "_restart_for",
        lambda *given: (found := restart_for(*given)) and structs.replace(found, counted=False),
    )


def take_one_silent_task_for_a_hang(monkeypatch):
    def silence(inputs, status):
        tasks, attempt = watched.everyone(inputs, status), status.attempt_status
        is_silent = any(each.current and each.current.report.is_silent for each in tasks)
        return (inputs.now, 0) if is_silent and not (attempt.hang or attempt.restart) else None

    monkeypatch.setattr(hangs, "_silence", silence)


def miss_every_hang(monkeypatch):
    monkeypatch.setattr(hangs, "_silence", lambda *_: None)


def let_anybody_borrow_reserved_room(monkeypatch):
    monkeypatch.setattr(reserve.Reservation, "lends_to", lambda self, gang, start: True)


def backfill_whatever_has_a_deadline(monkeypatch):
    monkeypatch.setattr(reserve.Reservation, "lends_to", lambda self, gang, start: gang.run_sec < 999)


def reserve_nothing(monkeypatch):
    monkeypatch.setattr(Ledger, "emptied", property(lambda self: self.nodes))


def preempt_though_it_does_not_help(monkeypatch):
    def make_room(roles, nodes, candidates, snapshot):
        places = Transaction.over(nodes.index, {}).find(roles)
        return places and victims.Preemption(places, dict.fromkeys(candidates))

    monkeypatch.setattr(victims, "make_room", make_room)


def give_cleared_room_to_anybody(monkeypatch):
    hold = Ledger.hold
    monkeypatch.setattr(
        Ledger, "hold", lambda self, gang, nodes, at: hold(self, gang, {} if gang.nominated else nodes, at)
    )


def send_all_writes_at_once(monkeypatch):
    monkeypatch.setattr(Decision, "due", lambda self, under_way: list(self.writes))


def yield_for_no_reason(monkeypatch):
    def gives_up(inputs, status):
        is_first_try = status.gang and status.gang.phase == "Placing" and not status.attempt_status.id
        return ends_with(codes.YIELDED, "") if is_first_try else None

    monkeypatch.setattr(judge, "RULES", [*judge.RULES, replace(judge.RULES[-1], test=gives_up)])


def begin_a_stage_too_soon(monkeypatch):
    monkeypatch.setattr(succession, "missing_successes", lambda roles: [])


def run_every_stage_again_after_a_pause(monkeypatch):
    monkeypatch.setattr(advance, "new_attempt", lambda inputs, number, last: statuses.new_attempt(inputs, number))


def resize_without_a_restart(monkeypatch):
    due_change = elastic.due_change
    monkeypatch.setattr(
        elastic, "due_change", lambda *given: (c := due_change(*given)) and replace(c, needs_restart=False)
    )


def grow_without_a_pause(monkeypatch):
    monkeypatch.setattr(growth, "allowed_from", lambda status: 0)


def believe_one_witness(monkeypatch):
    monkeypatch.setattr(leases, "_convince", bool)


def answer_a_holder_that_was_left_behind(monkeypatch):
    take_terms = Witness.take_terms
    monkeypatch.setattr(
        Witness, "take_terms", lambda self, terms, now: (self._shunned.clear(), take_terms(self, terms, now))
    )


def leave_without_releasing(monkeypatch):
    monkeypatch.setattr(Witness, "leave", lambda self, now: [])


def believe_every_claim(monkeypatch):
    monkeypatch.setattr(claims, "_may_claim", lambda inputs, status: True)


def move_without_room(monkeypatch):
    monkeypatch.setattr(signals, "_has_room", lambda inputs, status, node: True)


def take_an_exit_after_a_save_for_success(monkeypatch):
    monkeypatch.setattr(completion, "_first", lambda spec, found: min(found, key=lambda e: e[0].order, default=None))


class Bug(NamedTuple):
    plant: Callable
    symptom: str
    seed: int  # of a schedule that shows it, and that passes without it

    def is_found_by(self, seed):
        with pytest.MonkeyPatch.context() as monkeypatch:
            self.plant(monkeypatch)
            return any(re.search(self.symptom, each) for each in complaints(seed))


BUGS = [
    Bug(always_succeed, "the verdict .* is wrong", 3),
    Bug(ignore_stop, "Stop was passed over", 2),
    Bug(count_an_uncounted_retry, "miscounts its retry", 0),
    Bug(retry_once_too_often, "was not owed a retry", 20),
    Bug(never_retry_a_transient_failure, "was owed a retry", 0),
    Bug(open_the_gate_early, "runs before its gang is admitted", 3),
    Bug(admit_a_gang_in_part, "admitted in part", 3),
    Bug(fail_a_task_that_is_over_quota, "has the outcome -310", 56),
    Bug(delete_evidence_before_storing, "before its outcome is stored", 0),
    Bug(believe_the_watch, "though nobody deleted|has the outcome -101", 1),
    Bug(forget_the_last_leader, "lives on after its attempt|made again", 15),
    Bug(restart_before_all_have_stopped, "overlaps with the runs", 3),
    Bug(believe_a_report_of_an_earlier_run, "overlaps with the runs|begins after a later run|a restart for", 1825),
    Bug(restart_for_free, "miscounts its restart", 3),
    Bug(take_one_silent_task_for_a_hang, "a hang is declared while", 28),
    Bug(miss_every_hang, "not all complete", 13),
    Bug(put_suspension_before_completion, r"the verdict \(-131, .* is wrong", 286),
    Bug(let_anybody_borrow_reserved_room, "that are reserved for", 14),
    Bug(backfill_whatever_has_a_deadline, "the reservation of .* is delayed", 4),
    Bug(reserve_nothing, "starves", 14),
    Bug(preempt_though_it_does_not_help, "does not make room|is not in the way", 54),
    Bug(give_cleared_room_to_anybody, "loses its nomination|has not started", 4),
    Bug(send_all_writes_at_once, "both have a reservation|that are reserved for", 4),
    Bug(yield_for_no_reason, r"the verdict \(-130, .* is wrong", 1),
    Bug(begin_a_stage_too_soon, "is let go before", 402),
    Bug(run_every_stage_again_after_a_pause, "runs again, though its role is over", 400),
    Bug(resize_without_a_restart, "ranks, and a peer of", 451),
    Bug(grow_without_a_pause, "it grows again at once", 451),
    Bug(believe_one_witness, "deleted by force|overlaps with", 388),
    Bug(answer_a_holder_that_was_left_behind, "works after its pod was deleted|overlaps with", 350),
    Bug(leave_without_releasing, "a controller that is away has stopped", 345),
    Bug(believe_every_claim, "a job that lies has not ended", 347),
    Bug(move_without_room, "a signal on every node has stopped it", 396),
    Bug(take_an_exit_after_a_save_for_success, r"the verdict \(0, .* is wrong", 9295),
]
