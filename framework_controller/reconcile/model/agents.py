"""What the controller knows of the agents: how they reach it, and what each has reported.

None of it has to survive a restart of the controller, since an agent reports its whole state whenever it connects.
"""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from framework_controller.agent.protocol import MOST_COLLECTIVES, MOST_TESTIMONIES, Phase, SaveState
from framework_controller.agent.series import MOST_POINTS
from framework_controller.api.record import Record
from framework_controller.api.spec import MAX_METRICS
from framework_controller.api.status import NotFinite

_Age = Annotated[float, Meta(ge=0, le=1e9)]
_Step = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_Uid = Annotated[str, Meta(max_length=64)]
_Pledge = Annotated[tuple[_Uid, ...], Meta(max_length=16)]  # the witnesses without whom a holder stops
_Words = Annotated[str, Meta(max_length=4096)]


@dataclass(frozen=True)
class Endpoint:
    directions: str  # the file that tells an agent where to call, and which certificates to trust
    program: bytes
    program_digest: str
    since: float  # this controller has listened since then


class Failure(Record, frozen=True, kw_only=True):
    exit_code: Annotated[int, Meta(ge=1, le=255)]
    reason: Annotated[str, Meta(max_length=64)] = "Error"
    message: _Words = ""
    hardware_error: _Words = ""  # a line of its log


class Testimony(Record, frozen=True, kw_only=True):
    """A witness's word that a holder has fallen silent."""

    pledge: _Pledge
    expired_for: int | None = None  # the withheldTime under which it has not answered for the lease and its margin


class ProcessStack(Record, frozen=True, kw_only=True):
    frames: Annotated[tuple[Annotated[str, Meta(max_length=200)], ...], Meta(max_length=50)]
    processes: Annotated[int, Meta(ge=1, le=10_000)] = 1


class Series(Record, frozen=True, kw_only=True):
    last: float | NotFinite
    min: float | None = None
    max: float | None = None
    points: Annotated[tuple[tuple[_Age, _Step | None, float | None], ...], Meta(min_length=1, max_length=MOST_POINTS)]


class FirstStep(Record, frozen=True, kw_only=True):
    after_step: _Step
    age_sec: _Age
    bar_length: _Step | None = None


class Checkpoint(Record, frozen=True, kw_only=True):
    age_sec: _Age
    step: _Step | None = None


class RunsPauses(Record, frozen=True, kw_only=True):
    moves: _Step  # how often it has shown progress
    longest_sec: _Age


class Slowdown(Record, frozen=True, kw_only=True):
    step_sec: _Age
    usual_sec: _Age


class Collective(Record, frozen=True, kw_only=True):
    """The last that a rank has entered in one of its groups."""

    rank: _Step
    group: _Uid
    number: _Step
    name: _Uid


class Report(Record, frozen=True, kw_only=True):
    restart_count: int
    phase: Phase
    has_stepped: bool = False  # this run is past its start-up
    is_starting: bool = False  # it is younger than firstStepTimeoutSec
    is_silent: bool = False  # it has shown no progress for hangTimeoutSec
    step: _Step | None = None
    progress_age_sec: _Age | None = None
    age_sec: _Age = 0  # of its failure, or else of the run
    failure: Failure | None = None
    error: _Words = ""  # in its output, when it failed or was told to stop
    killed: Annotated[str, Meta(max_length=64)] = ""  # a process that outlasted the grace period
    stacks: Annotated[tuple[ProcessStack, ...], Meta(max_length=16)] = ()
    figures: Annotated[dict[str, Series], Meta(max_length=MAX_METRICS + 1)] = {}  # noqa: RUF012 (msgspec copies it)
    onset: FirstStep | None = None
    checkpoint: Checkpoint | None = None  # the latest of this run
    pauses: RunsPauses | None = None
    save: SaveState | None = None
    slowdown: Slowdown | None = None
    lost_loss: _Uid = ""  # the name of a loss that is not finite
    collectives: Annotated[tuple[Collective, ...], Meta(max_length=MOST_COLLECTIVES)] = ()
    is_checking: bool = False
    is_checked: bool = False  # its node check has passed, or none was due
    sent_at: float | None = None  # by its own clock
    pledge: _Pledge = ()
    testimonies: Annotated[dict[_Uid, Testimony], Meta(max_length=MOST_TESTIMONIES)] = {}  # noqa: RUF012

    @property
    def state(self) -> tuple[object, ...]:
        """A change of these calls for a reconcile. Progress alone does not."""
        of_run = self.restart_count, self.phase, self.has_stepped, self.is_starting, self.is_silent
        findings = self.save, self.slowdown is None, self.lost_loss, self.collectives
        return *of_run, *findings, self.is_checking, self.is_checked, self.testimonies


@dataclass(frozen=True, slots=True)
class Heard:
    report: Report
    at: float
    lost_at: float | None = None  # when its connection ended

    @property
    def began_or_failed_at(self) -> float:
        return self.at - self.report.age_sec

    @property
    def progress_at(self) -> float | None:
        age = self.report.progress_age_sec
        return None if age is None else self.at - age
