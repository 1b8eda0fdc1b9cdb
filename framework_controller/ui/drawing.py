"""Draw a view with its templates. They escape every value, so nothing from the cluster can become markup.

The server draws, so that the page shares every word and figure with the CLI and needs no build step. Its marks are
ordinary links, which work with a keyboard and under a policy that forbids inline scripts and styles.
"""

from datetime import UTC, datetime

import jinja2
from markupsafe import Markup

from framework_controller.jobs import layout, metrics
from framework_controller.ui.views import shares
from framework_controller.ui.views.view import View, group_of


class Drawer:
    def __init__(self, root: str) -> None:
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            finalize=lambda value: layout.plain(value) if type(value) is str else value,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.globals.update(
            root=root, now=lambda: datetime.now(UTC), duration=layout.duration, shares=shares.side_by_side
        )
        self._templates.filters.update(
            at_most=layout.at_most,
            span=layout.length,
            percent=layout.percent,
            group=group_of,
            clock=_clock,
            number="{:,}".format,
            of=_of,
            figure=metrics.shown,
        )

    def parts(self, view: View) -> dict[str, str]:
        """By the id of the element that holds each."""
        paths = {"notices": "notices"} | {name: f"{view.folder}/{name}" for name in view.parts}
        drawn = {name: self._templates.get_template(f"{path}.html").render(view=view) for name, path in paths.items()}
        return drawn | {"title": f"{view.title} · frameworkctl"}

    def page(self, view: View) -> str:
        parts = {name: Markup(part) for name, part in self.parts(view).items() if name != "title"}
        return self._templates.get_template(f"{view.folder}/page.html").render(view=view, parts=parts)


def _clock(moment: datetime | None) -> str:
    """In this machine's time zone, with the day unless that is today."""
    if moment is None:
        return "at an unknown time"
    local = moment.astimezone()
    return f"{local:%H:%M:%S}" if local.date() == datetime.now().astimezone().date() else f"{local:%b %d, %H:%M:%S}"


def _of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
