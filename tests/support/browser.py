"""A headless Firefox from conda-forge, driven by Selenium."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver.remote.webelement import WebElement

from development.environment import install

ENTER, ESCAPE = webdriver.Keys.ENTER, webdriver.Keys.ESCAPE


class Browser(webdriver.Firefox):
    def open(self, page: Path) -> None:
        self.get(page.resolve().as_uri())

    def run(self, script: str, *arguments: Any) -> Any:
        return self.execute_script(script, *arguments)

    def texts(self, selector: str) -> list[str]:
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return list(self.run(script, selector))

    def find(self, selector: str, text: str = "") -> WebElement:
        script = """const all = [...document.querySelectorAll(arguments[0])];
                    return all.find((each) => each.textContent.includes(arguments[1]))"""
        element = self.run(script, selector, text)
        assert element, f"no {selector} has {text!r}"
        return element

    def mouse(self, origin: WebElement, drag: tuple[int, int] = (0, 0)) -> None:
        actions = webdriver.ActionChains(self, duration=0)
        actions.click_and_hold(origin).move_by_offset(*drag).release().perform()

    def click(self, selector: str, text: str = "") -> None:
        self.mouse(self.find(selector, text))

    def type(self, selector: str, text: str) -> None:
        self.find(selector).send_keys(text)


@contextmanager
def firefox() -> Iterator[Browser]:
    prefix = install("firefox", "geckodriver", "gtk3", "alsa-lib", "fonts-conda-forge")
    options = webdriver.FirefoxOptions()
    options.binary_location = str(prefix / "bin" / "FirefoxApp" / "firefox")
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.proxy.type", 0)
    options.set_preference("ui.systemUsesDarkTheme", 0)
    with tempfile.TemporaryDirectory() as home:
        settings = {"HOME": home, "LD_LIBRARY_PATH": str(prefix / "lib")}
        settings |= {"MOZ_HEADLESS_WIDTH": "1280", "MOZ_HEADLESS_HEIGHT": "860"}
        # Given the driver's path, Selenium neither downloads one nor reports its use.
        driver = str(prefix / "bin" / "geckodriver")
        with Browser(options, webdriver.FirefoxService(driver, env=os.environ | settings)) as one:
            yield one
