"""Who may use the page. It acts with the user's credentials, so other users and other sites must be kept out.

The token is the first part of every path. A cookie would not do: browsers send it to every port of a host, and so to
whatever a job serves behind `port-forward`.
"""

import re
import secrets

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

HOST = "127.0.0.1"

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?")  # any port, which a tunnel may change
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Gate:
    def __init__(self, port: int) -> None:
        self.root = f"/{secrets.token_hex(16)}/"
        self._origin = f"http://{HOST}:{port}"
        self._invitations: dict[str, str] = {}

    @property
    def address(self) -> str:
        return self._origin + self.root

    def invite(self, view: str) -> str:
        """An address that leads to the view once. It is for a browser's command line, which other users can read."""
        self._invitations[path := f"/{secrets.token_hex(16)}"] = self.root + view
        return self._origin + path

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host, origin = request.headers.get(hdrs.HOST, "").lower(), request.headers.get(hdrs.ORIGIN)
        if not _LOOPBACK.fullmatch(host):
            raise web.HTTPForbidden(text=f"This page is served only under the names {HOST} and localhost.")
        only_reads = request.method == hdrs.METH_GET and hdrs.UPGRADE not in request.headers
        if origin != f"http://{host}" and not (origin is None and only_reads):
            raise web.HTTPForbidden(text="This request did not come from the page itself.")
        if target := self._invitations.pop(request.path, None):
            raise web.HTTPSeeOther(target)
        if not secrets.compare_digest(
            request.rel_url.raw_path[: len(self.root)].encode(errors="replace"), self.root.encode()
        ):
            raise web.HTTPForbidden(
                text="The token is missing or old. Open the address that `frameworkctl ui` printed."
            )
        return await handler(request)


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
