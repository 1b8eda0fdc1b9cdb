"""`submit`, for the CLI and the SDK alike."""

import contextlib
import random
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec.structs import replace

from framework_controller.access.errors import AlreadyExists
from framework_controller.access.session import Session
from framework_controller.api.code import Source
from framework_controller.documents.manifest import Json
from framework_controller.errors import UserError
from framework_controller.submission import (
    checking,
    composing,
    confining,
    lookup,
    origin,
    passing,
    pod_template,
    project,
    recording,
    request,
    requirements,
    shipping,
    sweeps,
)
from framework_controller.submission.listener import Listener
from framework_controller.submission.passing import Passed
from framework_controller.submission.request import Request
from framework_controller.submission.snapshot import Snapshot, packed

_SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"  # which spell no word


@dataclass(frozen=True)
class Submission:
    name: str  # of the Framework, or of the sweep
    frameworks: list[Json]
    snapshot: Snapshot | None
    passed: Passed


@contextlib.contextmanager
def prepared(
    session: Session | None,
    kind: str,
    command: Iterable[str],
    options: Mapping[str, object],
    listener: Listener,
    values: Mapping[str, Iterable[object]] | None = None,
    adjust: Callable[[Request], Request] = lambda wish: wish,
) -> Iterator[Submission]:
    """Checked and ready to launch. With `values` it is a sweep. Without a session, no cluster is asked."""
    given = {key: value for key, value in options.items() if value is not None}
    validates = given.pop("validate", True)
    passed = passing.take(given)
    wish, explicit = _request(kind, tuple(command), given, listener)
    wish = adjust(wish)
    plain = {key: each for key, each in wish.env.items() if key not in passed.values}
    wish = replace(wish, env=plain, env_from_secret=wish.env_from_secret + passed.as_flags)
    if session and not wish.user and confining.is_demanded(session, wish.image):
        wish = replace(wish, user=confining.USUAL_USER)
        listener.note(f"The namespace is restricted, so it runs as the user {wish.user}; --user chooses another")
    template = pod_template.read(wish.pod_template, listener) if wish.pod_template else None
    grid = None if values is None else sweeps.read(values, [*explicit.get("env", ()), *passed.values])
    if "max_parallel" in explicit and not grid:
        raise UserError("--max-parallel is for a sweep; add --sweep KEY=V1,V2")
    if wish.code_claim and not wish.code:
        raise UserError("--code-claim needs --code DIR")
    if session:
        after, after_any = lookup.predecessors(session, wish.after), lookup.predecessors(session, wish.after_any, False)
        wish = replace(wish, after=tuple(after), after_any=tuple(after_any))
        if wish.logs:
            lookup.claim_id(session, wish.logs)  # or its pods would wait for ever
    if "best" in explicit and not grid:
        raise UserError("--best is for a sweep; add --sweep KEY=V1,V2")
    if session and "name" in explicit:
        _refuse_namesake(session, wish.name, is_sweep=bool(grid))
    with packed(wish.code, not wish.code_claim, listener) if wish.code else contextlib.nullcontext() as snapshot:
        framework = composing.framework(wish, requirements.read(wish.pip, snapshot) if wish.pip else None, template)
        origin.note_command(framework, wish.command)
        if snapshot:
            ship(session, framework, snapshot, wish.code_image, wish.code_claim, composing.working_dir(wish))
        frameworks = sweeps.trials(framework, grid, wish.max_parallel, recording.goal(wish)) if grid else [framework]
        if validates:
            checking.check(session, frameworks[-1], listener, passed)  # the trials differ only in values
        yield Submission(wish.name, frameworks, snapshot, passed)


def ship(
    session: Session | None, framework: Json, snapshot: Snapshot, image: str, claim: str | None, folder: str | None
) -> None:
    on_claim = lookup.claim_id(session, claim) if session and claim else ""
    shipping.add(framework, Source(snapshot.digest, snapshot.size, image, claim, on_claim), folder)
    origin.note_code(framework, snapshot.root)


def _request(
    kind: str, command: tuple[str, ...], given: dict[str, object], listener: Listener
) -> tuple[Request, dict[str, Any]]:
    """With the project's defaults, and a name. It also returns the options that were given for this job."""
    if kind not in request.OWN_OPTIONS:
        raise UserError(f"{kind!r} is no kind of job; choose one of {', '.join(request.OWN_OPTIONS)}")
    chosen = given.pop("project", None)
    explicit = {key: request.read(key, value, request.flag(key)) for key, value in given.items()}
    if stray := next((key for key in explicit if not request.suits(key, kind)), None):
        raise UserError(f"{request.flag(stray)} is no option of a {kind}")
    starts = [Path(each).expanduser() for each in (explicit.get("code"), ".") if each]
    defaults: dict[str, Any] = {}
    if path := project.find(starts) if chosen is None else chosen and Path(str(chosen)):
        defaults = project.read(Path(str(path)))
        listener.note(f"Defaults from {path}")
    wish = Request(kind=kind, command=command, **project.under(explicit, defaults, kind))
    if not wish.image:
        raise UserError(f"name an image with --image, or once with `image: NAME` in {project.FILE_NAMES[0]}")
    return wish if "name" in explicit else replace(wish, name=_made_up_name(wish)), explicit


def _made_up_name(wish: Request) -> str:
    """After its script, its folder or its kind."""
    script = next((word for each in wish.command for word in each.split() if word.endswith((".py", ".sh"))), "")
    candidates = PurePosixPath(script).stem, Path(wish.code).resolve().name if wish.code else "", wish.kind
    stems = (re.sub("[^a-z0-9]+", "-", each.lower())[:24].strip("-") for each in candidates)
    return f"{next(filter(None, stems))}-{''.join(random.SystemRandom().choices(_SUFFIX_LETTERS, k=5))}"


def _refuse_namesake(session: Session, name: str, is_sweep: bool) -> None:
    """The server refuses a second Framework of one name, but knows nothing of sweeps."""
    what = "sweep" if lookup.sweep(session, name) else "Framework" if is_sweep and lookup.job(session, name) else None
    if what:
        raise AlreadyExists(f"the {what} {name} already exists; choose another name, or `frameworkctl delete {name}`")
