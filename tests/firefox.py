"""The system's Firefox, over WebDriver BiDi. Playwright's client sends commands that Firefox ESR does not know."""

import itertools
import json
import os
import subprocess
from contextlib import contextmanager

from websockets.sync.client import connect

_PREFERENCES = {
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "dom.ipc.processPrelaunch.enabled": False,
}


@contextmanager
def started(program, profile):
    """Offline, with its downloads going to the folder of its profile."""
    preferences = _PREFERENCES | {"browser.download.dir": str(profile)}
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    environment = os.environ | {"HOME": str(profile), "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        try:
            address = next(line.split()[-1].decode() for line in process.stderr if b"BiDi listening on" in line)
            with connect(f"{address}/session", proxy=None, max_size=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()
            process.communicate()


class Firefox:
    def __init__(self, socket):
        self._socket, self._numbers, self._events = socket, itertools.count(), []
        self.send("session.new", capabilities={"alwaysMatch": {"unhandledPromptBehavior": "accept"}})
        watched = ["log.entryAdded", "network.beforeRequestSent", "browsingContext.downloadEnd"]
        self.send("session.subscribe", events=watched)
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def _receive(self):
        message = json.loads(self._socket.recv(timeout=120))
        if message["type"] == "event":
            self._events.append(message)
        return message

    def send(self, method, /, **params):
        self._socket.send(json.dumps({"id": (number := next(self._numbers)), "method": method, "params": params}))
        while (message := self._receive()).get("id") != number:
            pass
        assert message["type"] == "success", message
        return message["result"]

    def _seen(self, method):
        events = (event["params"] for event in self._events if event["method"] == method)
        return [event for event in events if event.get("source", event).get("context") == self.context]

    @contextmanager
    def opened(self, path, width=1200):
        """The page must raise no error, log nothing and ask for nothing but its own file."""
        self._events.clear()
        self.send("browsingContext.setViewport", context=self.context, viewport={"width": width, "height": 800})
        self.send("browsingContext.navigate", context=self.context, url=path.as_uri(), wait="complete")
        yield self
        asked = [event["request"]["url"] for event in self._seen("network.beforeRequestSent")]
        assert [url for url in asked if url != path.as_uri() and not url.startswith(("data:", "blob:"))] == []
        assert [event["text"] for event in self._seen("log.entryAdded")] == []

    def goto(self, url):
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def _run(self, expression):
        done = self.send("script.evaluate", expression=expression, target={"context": self.context}, awaitPromise=True)
        assert done["type"] == "success", done["exceptionDetails"]["text"]
        return done["result"]

    def evaluate(self, expression):
        return json.loads(self._run(f"Promise.resolve({expression}).then(JSON.stringify)")["value"])

    def inner_text(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).innerText")

    def _element(self, selector):
        """Scrolled into view. Firefox scrolls to a caret, and moves what a click will hit, a frame or two late."""
        found = f"document.querySelector({json.dumps(selector)})"
        painted = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
        steps = f"{painted}.then(() => {found}.scrollIntoView({{block: 'center'}})).then(() => {painted})"
        return {"sharedId": self._run(f"{steps}.then(() => {found})")["sharedId"]}

    def fill(self, selector, text):
        """By the keyboard, after whatever is there."""
        self.click(selector)
        keys = [{"type": way, "value": key} for key in text.replace("\n", "\ue007") for way in ("keyDown", "keyUp")]
        self.send(
            "input.performActions", context=self.context, actions=[{"type": "key", "id": "keys", "actions": keys}]
        )

    def set_input_files(self, selector, paths):
        self.send("input.setFiles", context=self.context, element=self._element(selector), files=list(map(str, paths)))

    def click(self, selector):
        """With the mouse, so that whatever lies over the element takes the click."""
        origin = {"type": "element", "element": self._element(selector)}
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}
        steps = [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        mouse = {"type": "pointer", "id": "mouse", "actions": steps}
        self.send("input.performActions", context=self.context, actions=[mouse])

    def downloaded(self):
        """The path of the file that the open page saves."""
        while not (ended := self._seen("browsingContext.downloadEnd")):
            self._receive()
        return ended[-1]["filepath"]
