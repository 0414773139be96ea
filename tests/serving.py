"""What the site's tests share: a running site, and a visitor who fills in its forms as a browser would."""

import itertools
import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from html import unescape
from html.parser import HTMLParser

import httpx
import uvicorn

from fairbank.office.folder import Office
from fairbank.web.server import Listening, application, running
from fairbank.web.site import Site


@contextmanager
def served(folder, *, direct=True):
    """In this process. Gives the Site, whose `officer` is signed in."""
    with Listening("127.0.0.1", 0).listener() as listener:
        site = Site(Office(folder), f"http://127.0.0.1:{listener.getsockname()[1]}", direct=direct)
        server = uvicorn.Server(uvicorn.Config(application(site), log_config=None, access_log=False, lifespan="off"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        with running(site):
            thread.start()
            try:
                site.entrance = site.link_to(site.links.issue("First officer", "officer"))
                site.officer = Visitor(site.entrance)
                yield site
            finally:
                server.should_exit = server.force_exit = True
                thread.join()


@contextmanager
def command(folder, *options):
    """`fairbank serve`, in a process group of its own. Gives the process, with its sign-in link as `entrance`."""
    arguments = [sys.executable, "-m", "fairbank", "serve", folder, "--no-browser", *map(str, options)]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([*arguments, *([] if "--port" in options else ["--port", "0"])], **streams) as process:
        try:
            links = (found[0] for line in process.stdout if (found := re.search(r"https?://\S+", line)))
            process.entrance = next(links, None) or process.stderr.read()
            yield process
        finally:
            process.terminate()


def eventually(look, seconds=240):
    """The first true thing that `look` gives. The limit is only so that a failure ends."""
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return seen


@dataclass
class Form:
    action: str
    fields: dict = field(default_factory=dict)
    text: str = ""


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.response, self.status, self.html = response, response.status_code, response.text
        self.forms, self.links = [], {}
        self._form = self._field = self._link = None
        self.feed(self.html)

    @property
    def text(self):
        shown = re.sub(r"(?s)<(style|script)\b.*?</\1>", "", self.html)
        return " ".join(unescape(re.sub(r"<[^>]+>", " ", re.sub(r"</?(b|a|span|code)\b[^>]*>", "", shown))).split())

    @property
    def handed_links(self):
        return dict(re.findall(r'<label for="link\d+">(.*?)</label><input id="link\d+" value="([^"]+)"', self.html))

    def form(self, words):
        """The first that has these words."""
        return next(one for one in self.forms if words in " ".join(one.text.split()))

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.forms.append(form := Form(given.get("action", "")))
            self._form = form
        elif tag == "a":
            self._link = given["href"]
        elif self._form and tag == "input" and given.get("type") != "file":
            if given.get("type") not in ("radio", "checkbox") or "checked" in given:
                self._form.fields[given["name"]] = given.get("value", "")
        elif self._form and tag in ("textarea", "select"):
            self._field = tag, given["name"]
        elif self._field and tag == "option" and ("selected" in given or self._field[1] not in self._form.fields):
            self._form.fields[self._field[1]] = given["value"]

    def handle_endtag(self, tag):
        self._form = None if tag == "form" else self._form
        self._link = None if tag == "a" else self._link
        self._field = None if tag in ("textarea", "select") else self._field

    def handle_data(self, data):
        if self._field and self._field[0] == "textarea":
            self._form.fields[self._field[1]] = data.removeprefix("\n").replace("\n", "\r\n")
        elif self._form:
            self._form.text += data
        if self._link:
            self.links.setdefault(data.strip(), self._link)


class Visitor:
    def __init__(self, link, **options):
        origin = re.match(r"https?://[^/]+", link)[0]
        options = {"verify": False, "trust_env": False, "follow_redirects": True, "timeout": 240} | options
        self.client = httpx.Client(base_url=origin, **options)
        self.first = self.get(link)

    def get(self, address):
        return Page(self.client.get(address))

    def settled(self, address):
        """Once no work is in progress on it."""
        return eventually(lambda: page if 'data-live="reload"' not in (page := self.get(address)).html else None)

    def exam(self, title):
        return self.get("/").links[title]

    def send(self, form, files=(), **changes):
        """`files` maps names to bytes. A change of None unticks a box."""
        fields = {name: value for name, value in (form.fields | changes).items() if value is not None}
        return Page(self.client.post(form.action, data=fields, files=[("files", one) for one in dict(files).items()]))

    def submit(self, address, words, files=(), **changes):
        return self.send(self.settled(address).form(words), files, **changes)


class Reviewer(Visitor):
    """Sends what the pack's script would."""

    def __init__(self, link, device="phone"):
        super().__init__(link)
        self.device, self.seen, self.turns = device, {}, itertools.count()
        self.codes = re.findall(r'data-code="(\w+)"', self.first.html)
        self.answers, self.token = re.search(r'data-answers="([^"]+)" data-pass="(\w+)"', self.first.html).groups()

    def answer(self, code, **values):
        seen = {f"seen.{name}": self.seen.get((code, name), "") for name in values}
        sent = {"token": self.token, "code": code, "device": self.device, "turn": next(self.turns), **values, **seen}
        response = self.client.post(self.answers, data=sent)
        self.seen |= {(code, name): value for name, value in values.items()}
        return response

    def state(self):
        return self.client.get(self.answers).json()


def files_in(folder, within=""):
    """As a browser names them when it is given the folder."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {within + path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def crash(progress):
    """As a library might on a damaged file."""
    os.kill(os.getpid(), signal.SIGKILL)
