"""A headless Firefox from conda-forge, driven through its Marionette protocol."""

from __future__ import annotations

import base64
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from development.driver import PATIENCE_SECONDS
from development.environment import tool

PREFERENCES = {
    "marionette.port": 0,  # Any that is free.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "ui.systemUsesDarkTheme": 0,
}
ENTER, ESCAPE = "\ue007", "\ue00c"


class Browser:
    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream
        self.receive()
        self.send("NewSession")

    def receive(self) -> Any:
        length = b""
        while (digit := self.stream.read(1)).isdigit():
            length += digit
        return json.loads(self.stream.read(int(length)))

    def send(self, command: str, **parameters: Any) -> Any:
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert error is None, error
        return result.get("value") if isinstance(result, dict) else result

    def open(self, page: Path) -> None:
        self.send("Navigate", url=page.resolve().as_uri())

    def run(self, script: str, *arguments: Any) -> Any:
        return self.send("ExecuteScript", script=script, args=arguments)

    def texts(self, selector: str) -> list[str]:
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return list(self.run(script, selector))

    def find(self, selector: str, text: str = "") -> dict[str, str]:
        script = """const all = [...document.querySelectorAll(arguments[0])];
                    return all.find((each) => each.textContent.includes(arguments[1]))"""
        element: dict[str, str] = self.run(script, selector, text)
        assert element, f"no {selector} has {text!r}"
        return element

    def mouse(self, origin: dict[str, str], drag: tuple[int, int] = (0, 0)) -> None:
        steps = [
            {"type": "pointerMove", "origin": origin, "x": 0, "y": 0},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerMove", "origin": "pointer", "x": drag[0], "y": drag[1]},
            {"type": "pointerUp", "button": 0},
        ]
        self.send("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])

    def click(self, selector: str, text: str = "") -> None:
        self.mouse(self.find(selector, text))

    def type(self, selector: str, text: str) -> None:
        [identifier] = self.find(selector).values()
        self.send("ElementSendKeys", id=identifier, text=text)

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.send("TakeScreenshot", full=False)))


@contextmanager
def firefox() -> Iterator[Browser]:
    with tempfile.TemporaryDirectory() as profile:
        lines = (
            f'user_pref("{key}", {json.dumps(value)});\n' for key, value in PREFERENCES.items()
        )
        Path(profile, "user.js").write_text("".join(lines))
        program = tool("firefox", "firefox", "gtk3", "alsa-lib", "fonts-conda-forge")
        command = [program, "--headless", "--marionette", "--profile", profile]
        settings = {"HOME": profile, "MOZ_HEADLESS_WIDTH": "1280", "MOZ_HEADLESS_HEIGHT": "860"}
        settings["LD_LIBRARY_PATH"] = str(program.parents[1] / "lib")
        with subprocess.Popen(command, env=os.environ | settings, process_group=0) as process:
            try:
                port = Path(profile, "MarionetteActivePort")
                deadline = time.monotonic() + PATIENCE_SECONDS
                while not (port.exists() and port.read_text()):
                    assert process.poll() is None, "Firefox has ended"
                    assert time.monotonic() < deadline, "Firefox does not start"
                    time.sleep(0.1)
                with socket.create_connection(("127.0.0.1", int(port.read_text()))) as connection:
                    yield Browser(connection.makefile("rwb"))
            finally:
                os.killpg(process.pid, signal.SIGKILL)  # The command is only a script around it.
