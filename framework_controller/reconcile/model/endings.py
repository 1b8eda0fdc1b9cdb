"""Read the end of a pod: its outcome, and the error in its last words.

That is the dearest part of a reconcile, and thousands of pods may end at once. So the executor has them read ahead, a
few at a time, and serves other Frameworks in between.
"""

from framework_controller.api.core import Pod
from framework_controller.reconcile.model import disruptions, evidence
from framework_controller.reconcile.model.children import Cached, Children, Ending
from framework_controller.reconcile.model.failures import Classifier


def of(cached: Cached[Pod], classifier: Classifier) -> Ending | None:
    """None unless it has ended by itself."""
    pod, known = cached.first_ending, cached.ending
    if known and known.pod is pod and known.eviction == cached.eviction:
        return known
    if not (pod and disruptions.ended_by_itself(pod)):
        return None
    outcome = classifier.outcome(disruptions.with_eviction(pod, cached.eviction))
    return Ending(pod, cached.eviction, outcome, evidence.read("" if outcome.succeeded else evidence.words_of(outcome)))


def unread(pods: Children[Pod]) -> list[Cached[Pod]]:
    return [each for each in pods if each.first_ending and not each.ending and each.first_ending.verdict]
