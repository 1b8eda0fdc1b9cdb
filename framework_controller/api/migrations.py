"""A status that FrameworkController or an earlier format stored, read as today's. Nothing else asks who wrote one.

Formats only ever add keys, and most need no migration: the key's default is right, or the next reconcile fills it in.
A migration causes no write. `tests/stored` has a sample of each format.
"""

from msgspec.structs import replace

from framework_controller.api.status import FrameworkStatus, Period


def migrated(status: FrameworkStatus) -> FrameworkStatus:
    for migration in (_with_message, _with_timeline):
        status = migration(status)
    return status


def _with_message(status: FrameworkStatus) -> FrameworkStatus:
    """FrameworkController wrote neither a message nor observedGeneration."""
    outcome = status.attempt_status.completion_status
    if not outcome or status.message or status.observed_generation is not None:
        return status
    return replace(status, message="Succeeded" if outcome.succeeded else f"{outcome.summary}: {outcome.diagnostics}")


def _with_timeline(status: FrameworkStatus) -> FrameworkStatus:
    """Formats 4 to 7 have only the present activity."""
    if status.timeline or not status.activity_since:
        return status
    return replace(status, timeline=(Period(activity=status.activity, since=status.activity_since),))
