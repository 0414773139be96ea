"""Starting the site: where it listens, the name that it answers to, and what every answer carries."""

import gc
import getpass
import logging
import os
import secrets
import signal
import socket
import ssl
import sys
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fairbank import api
from fairbank.audit.execution import attempt
from fairbank.core.errors import InputError, Problem
from fairbank.core.rendering import environment
from fairbank.office.folder import Office
from fairbank.office.readings import prepare_readings
from fairbank.office.uploads import finish_upload
from fairbank.web import bank, exams, panels, people, planning, review, settings  # noqa: F401 (they add the routes)
from fairbank.web.gate import ROUTES, Gate
from fairbank.web.site import Site

_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
_OWN_TEMPLATES = ("web/", "bank/", "panel/", "planning/", "question", "charts.")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Listening:
    """Beyond this computer a link would travel in the clear, so it takes TLS: the site's own, or a proxy's."""

    host: str
    port: int
    url: str | None = None  # where people reach it
    tls_cert: Path | None = None
    tls_key: Path | None = None
    proxy: bool = False

    @property
    def name(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host

    def check(self) -> None:
        try:
            is_local, is_everywhere = ip_address(self.host).is_loopback, ip_address(self.host).is_unspecified
        except ValueError:
            is_local, is_everywhere = self.host == "localhost", not self.host
        is_secure, url = bool(self.tls_cert or self.proxy), "`url=https://office.example.org`"
        tls = f"Give `tls_cert=` and `tls_key=` or, behind a proxy that has TLS, `proxy=True` and {url}."
        for is_wrong, rule, remedy in (
            (not is_secure and (self.url or not is_local), "Beyond this computer the site needs TLS.", tls),
            (self.tls_key and not self.tls_cert, "A key needs its certificate.", "Add `tls_cert=`."),
            (not self.url and (self.proxy or is_everywhere), "The links need the site's address.", f"Add {url}."),
            (self.url and not _origin(self.url), "The address is https:// and a host, with no path.", f"Write {url}."),
        ):
            if is_wrong:
                raise InputError(Problem(rule, remedy))

    def address(self, port: int) -> str:
        return _origin(self.url) if self.url else f"http{'s' * bool(self.tls_cert)}://{self.name}:{port}"

    def listener(self) -> socket.socket:
        try:
            family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
            listener = socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
            rule = f"Port {self.port} of {self.host} cannot be used ({cause})."
            raise InputError(Problem(rule, "Give another `port=` or `host=`.")) from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a page's body waits 40 ms behind its head
        return listener


def _origin(url: str) -> str:
    """Empty unless the address is nothing more."""
    try:
        parts = urlsplit(url.lower().removesuffix("/").removesuffix(":443"))
        is_bare = parts.hostname and parts.port != 0 and not (parts.path or parts.query or parts.fragment)
    except ValueError:
        return ""
    return parts.geturl() if parts.scheme == "https" and is_bare and not {"@", "*"} & set(url) else ""


def application(site: Site, host: str = "127.0.0.1") -> ASGIApp:
    gate = Gate(site)

    async def no_such_page(request: Request, error: Exception) -> Response:
        return gate.identify(request).message(getattr(error, "status_code", 404), "There is no such page")

    routes = [Route(one.path, partial(gate.admit, one), methods=[one.method]) for one in ROUTES]
    pages = Starlette(routes=routes, exception_handlers={HTTPException: no_such_page})
    pages.router.redirect_slashes = False
    public = urlsplit(site.address).hostname or ""
    names = [f"[{public}]" if ":" in public else public, *([host] if host not in ("0.0.0.0", "[::]") else [])]
    app = TrustedHostMiddleware(pages, [*names, *_LOOPBACK_NAMES], www_redirect=False)

    async def with_headers(scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        await app(scope, receive, sending)

    return with_headers


@contextmanager
def running(site: Site) -> Iterator[None]:
    """Puts right whatever a kill left undone, and at the end stops any audit that the site started."""
    try:
        finish_upload(site.office)
    except InputError as error:  # the other exams should not wait for it
        _log.warning("%s", error)
    with api.serving_banks(), site.reviews.banking():
        try:
            yield
        finally:
            site.runs.stop()


def serve(
    folder: Path, where: Listening, *, name: str | None, browser: bool, direct: bool, announce: Callable[[str], None]
) -> None:
    """Until Ctrl-C or SIGTERM. `announce` is given the sign-in link."""
    office = Office(folder)
    where.check()
    with where.listener() as listener:
        site = Site(office, where.address(listener.getsockname()[1]), direct=direct)
        config = _configured(application(site, where.name), where)
        secret = site.links.issue(name or getpass.getuser(), "officer")
        if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # its terminal is closed
            signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
        prepare_readings()
        with suppress(KeyboardInterrupt), running(site):
            announce(site.link_to(secret))
            threading.Thread(target=attempt, args=[partial(_warm_up, site)], daemon=True).start()
            if browser:  # other users of this computer can read a browser's command line, so it gets a stand-in
                site.stand_ins[stand_in := secrets.token_urlsafe(32)] = secret
                threading.Thread(target=webbrowser.open, args=[site.link_to(stand_in)], daemon=True).start()
            sys.setswitchinterval(0.001)  # or a page would wait behind a long operation at each step of its own
            uvicorn.Server(config).run([listener])


def _configured(app: ASGIApp, where: Listening) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        access_log=False,  # an address can be a link
        log_level="error",
        lifespan="off",
        ws="none",
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=5,
        ssl_certfile=where.tls_cert,
        ssl_keyfile=where.tls_key,
    )
    try:
        config.load()
    except OSError as error:
        cause = "they are not a pair in PEM format" if isinstance(error, ssl.SSLError) else error.strerror
        raise InputError(Problem(f"The certificate and key cannot be used: {cause}.", "Check both files.")) from None
    return config


def _warm_up(site: Site) -> None:
    """So that the first visit to a page is as quick as the next."""
    for shelf in site.office.shelves():
        _ = [report.counts for report in shelf.reports[:1]]
    for name in environment().list_templates(filter_func=lambda name: name.startswith(_OWN_TEMPLATES)):
        environment().get_template(name)
    gc.freeze()
    gc.set_threshold(2_000)  # a command collects seldom, and each time would hold every page up for 150 ms
