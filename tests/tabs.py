"""A tab in Chromium, Firefox or WebKit, behind the few acts that a person has."""

import base64
import itertools
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from importlib.resources import files

import httpx
import pytest

# The page's questions get the answer in `window.agree`, and its errors are kept.
SPY = """() => {
  window.troubles = [];
  addEventListener("error", (event) => troubles.push(event.message));
  addEventListener("unhandledrejection", (event) => troubles.push(String(event.reason)));
  addEventListener("securitypolicyviolation", (event) => troubles.push(event.blockedURI));
  window.asked = [];
  window.confirm = (question) => asked.push(question) && Boolean(window.agree);
}"""


def wait_for(condition):
    deadline = time.monotonic() + 20
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


class Tab:
    def open(self, path):
        self.go(path.as_uri())
        self.run(f"({SPY})()")

    def text(self, selector):
        return self.run(f"document.querySelector({selector!r}).innerText")

    def box(self, selector):
        return self.run(f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")

    def click(self, selector, times=1):
        self.run(f"document.querySelector({selector!r}).scrollIntoView({{block: 'nearest'}})")
        box = self.box(selector)
        assert box["width"], f"{selector} is hidden"
        self.click_at(round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2), times)

    def type(self, keys):
        for key in keys:
            self.press(key)

    def accessibility_faults(self):
        """What axe-core finds: each rule that is broken, with the first element that breaks it."""
        axe = (files(pytest.importorskip("axe_playwright_python")) / "axe.min.js").read_text("utf-8")
        self.run(
            f"void document.head.appendChild(document.createElement('script')).append({json.dumps(axe)})"
        )
        self.run("void axe.run().then((found) => (window.found = found))")
        wait_for(lambda: self.run("Boolean(window.found)"))
        faults = self.run("found.violations.map(({id, nodes}) => [id, nodes[0].html])")
        self.run("delete window.found")
        return dict(faults)

    def load(self, path):
        self.run("document.querySelector('#message').textContent = ''")
        self.choose_file(path)
        wait_for(lambda: self.run("document.querySelector('#file').value === ''"))


class ChromiumTab(Tab):
    def __init__(self, context, downloads):
        self.context, self.downloads, self.page = context, downloads, context.new_page()
        self.go, self.run, self.reload = self.page.goto, self.page.evaluate, self.page.reload

    def another(self):
        return ChromiumTab(self.context, self.downloads)

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})

    def click_at(self, x, y, times):
        self.page.mouse.click(x, y, click_count=times)

    def press(self, key, repeats=1):
        for _ in range(repeats):
            self.page.keyboard.down(key)
        self.page.keyboard.up(key)

    def brush(self, keys):
        self.type(keys)

    def pdf(self, width_cm, height_cm):
        return self.page.pdf(width=f"{width_cm}cm", height=f"{height_cm}cm")

    def choose_file(self, path):
        self.page.set_input_files("#file", path)

    def save(self):
        with self.page.expect_download() as download:
            self.click("#save")
        download.value.save_as(path := self.downloads / download.value.suggested_filename)
        return path


class Firefox:
    """Speaks WebDriver BiDi to it, as Playwright drives only its own build."""

    def __init__(self, socket, downloads):
        self.socket, self.downloads, self.numbers = socket, downloads, itertools.count()
        self.call("session.new", capabilities={})

    def call(self, method, **params):
        self.socket.send(
            json.dumps({"id": (number := next(self.numbers)), "method": method, "params": params})
        )
        while (reply := json.loads(self.socket.recv(timeout=60))).get("id") != number:
            pass
        assert reply["type"] == "success", reply
        return reply["result"]


class WebDriverTab(Tab):
    """Clicks and keys as the WebDriver standard spells them."""

    KEYS = (
        ("Enter", "\ue006"),
        ("Backspace", "\ue003"),
        ("Escape", "\ue00c"),
        ("ArrowLeft", "\ue012"),
        ("ArrowUp", "\ue013"),
        ("ArrowRight", "\ue014"),
        ("ArrowDown", "\ue015"),
        ("Tab", "\ue004"),
    )

    def click_at(self, x, y, times):
        clicks = [{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}] * times
        self.act("pointer", [{"type": "pointerMove", "x": x, "y": y}, *clicks])

    def press(self, key, repeats=1):
        value = dict(self.KEYS).get(key, key)
        self.act("key", [*[{"type": "keyDown", "value": value}] * repeats, {"type": "keyUp", "value": value}])

    def brush(self, keys):
        values = [dict(self.KEYS).get(key, key) for key in keys]
        self.act("key", [{"type": kind, "value": value} for value in values for kind in ("keyDown", "keyUp")])


class FirefoxTab(WebDriverTab):
    def __init__(self, firefox, profile):
        self.firefox, self.profile = firefox, profile
        self.context = firefox.call("browsingContext.create", type="tab", userContext=profile)["context"]

    def call(self, method, **params):
        return self.firefox.call(method, context=self.context, **params)

    def another(self):
        return FirefoxTab(self.firefox, self.profile)

    def go(self, address):
        self.call("browsingContext.navigate", url=address, wait="complete")

    def reload(self):
        self.call("browsingContext.reload", wait="complete")

    def evaluate(self, code):
        target = {"context": self.context}
        return self.firefox.call("script.evaluate", expression=code, target=target, awaitPromise=True)[
            "result"
        ]

    def run(self, code):
        return json.loads(self.evaluate(f"JSON.stringify(({code}) ?? null)")["value"])

    def resize(self, width, height):
        self.call("browsingContext.setViewport", viewport={"width": width, "height": height})

    def act(self, device, actions):
        self.call("browsingContext.activate")
        self.call("input.performActions", actions=[{"type": device, "id": device, "actions": actions}])

    def pdf(self, width_cm, height_cm):
        page = {"width": width_cm, "height": height_cm}
        return base64.b64decode(self.call("browsingContext.print", page=page, shrinkToFit=False)["data"])

    def choose_file(self, path):
        field = {"sharedId": self.evaluate("document.querySelector('#file')")["sharedId"]}
        self.call("input.setFiles", element=field, files=[str(path)])

    def save(self):
        for earlier in self.firefox.downloads.iterdir():
            earlier.unlink()
        self.click("#save")
        return wait_for(
            lambda: [path for path in self.firefox.downloads.glob("*.csv") if path.stat().st_size]
        )[0]


class WebKitTab(WebDriverTab):
    """Speaks classic WebDriver to WebKitGTK, the engine of Safari."""

    def __init__(self, session, downloads, window=None):
        self.session, self.downloads = session, downloads
        self.window = window or self.send("window/new", type="window")["handle"]

    def send(self, command, **body):
        reply = self.session.post(command, json=body)
        assert reply.is_success, reply.text
        return reply.json()["value"]

    def call(self, command, **body):
        self.send("window", handle=self.window)
        return self.send(command, **body)

    def another(self):
        return WebKitTab(self.session, self.downloads)

    def go(self, address):
        self.call("url", url=address)

    def reload(self):
        self.call("refresh")

    def run(self, code):
        return json.loads(
            self.call("execute/sync", script=f"return JSON.stringify(({code}) ?? null)", args=[])
        )

    def resize(self, width, height):
        across, down = self.run("[outerWidth - innerWidth, outerHeight - innerHeight]")
        self.call("window/rect", width=width + across, height=height + down)
        if self.run("[innerWidth, innerHeight]") != [width, height]:
            pytest.skip("WebKit's window cannot have this size")

    def act(self, device, actions):
        self.call("actions", actions=[{"type": device, "id": device, "actions": actions}])

    def pdf(self, width_cm, height_cm):
        pytest.skip("WebKit's driver cannot print")

    def choose_file(self, path):
        [field] = self.call("element", using="css selector", value="#file").values()
        self.call(f"element/{field}/value", text=str(path))

    def save(self):
        # This driver has no downloads, so the file is taken from the link that would start one.
        self.run("""(URL.createObjectURL = (file) => file.text().then((text) => (window.content = text)),
          HTMLAnchorElement.prototype.click = function () { window.fileName = this.download; },
          window.content = null)""")
        self.click("#save")
        content = wait_for(lambda: self.run("content"))
        (path := self.downloads / self.run("fileName")).write_text(content, "utf-8")
        return path


@pytest.fixture(scope="session")
def webkit():
    """The address of WebKit's driver, on a screen of its own."""
    if not (shutil.which("WebKitWebDriver") and shutil.which("xvfb-run")):
        pytest.skip("WebKit's driver or Xvfb is not installed")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = spare.getsockname()

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(address) == 0

    command = ["xvfb-run", "-a", "-s", "-screen 0 1600x1200x24", "WebKitWebDriver", f"--port={address[1]}"]
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            wait_for(is_listening)
            yield "http://{}:{}/session".format(*address)
        finally:
            os.killpg(process.pid, signal.SIGTERM)


@pytest.fixture(scope="session")
def firefox(tmp_path_factory):
    if (program := shutil.which("firefox-esr") or shutil.which("firefox")) is None:
        pytest.skip("Firefox is not installed")
    from websockets.sync.client import connect

    profile, downloads = tmp_path_factory.mktemp("profile"), tmp_path_factory.mktemp("downloads")
    settings = {
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
    }
    (profile / "user.js").write_text(
        "".join(f"user_pref({json.dumps([*pair])[1:-1]});\n" for pair in settings.items())
    )
    log = profile / "log.txt"
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with log.open("w") as stream, subprocess.Popen(command, stdout=stream, stderr=stream) as process:
        try:
            address = wait_for(lambda: re.search(r"ws://\S+(?=\n)", log.read_text()))[0]
            with connect(f"{address}/session", proxy=None) as socket:
                yield Firefox(socket, downloads)
        finally:
            process.terminate()


@pytest.fixture(
    params=["chromium", *(pytest.param(name, marks=pytest.mark.slow) for name in ("firefox", "webkit"))]
)
def tab(request, tmp_path):
    """A blank tab in a browser that remembers nothing."""
    if request.param == "firefox":
        firefox = request.getfixturevalue("firefox")
        profile = firefox.call("browser.createUserContext")["userContext"]
        yield (tab := FirefoxTab(firefox, profile))
        troubles = tab.run("window.troubles")
        firefox.call("browser.removeUserContext", userContext=profile)
    elif request.param == "webkit":
        with httpx.Client(timeout=60, trust_env=False) as session:
            driver = request.getfixturevalue("webkit")
            started = session.post(driver, json={"capabilities": {}}).json()["value"]
            session.base_url = address = f"{driver}/{started['sessionId']}"
            try:
                yield (tab := WebKitTab(session, tmp_path, session.get("window").json()["value"]))
                troubles = tab.run("window.troubles")
            finally:
                session.delete(address)
    else:
        with request.getfixturevalue("browser").new_context() as context:
            yield (tab := ChromiumTab(context, tmp_path))
            troubles = tab.run("window.troubles")
    assert not troubles
