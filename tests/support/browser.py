"""The machine's own Chromium, driven by Playwright."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright

# The headless shell is Chromium without its windows, and so far quicker to open a page in.
_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
# Chromium draws its address bar's menus as web pages, which takes each new window longer than a test does.
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,PaintHolding"]


@contextmanager
def chromium() -> Iterator[Browser]:
    path = next(filter(None, map(shutil.which, _NAMES)), None)
    if path is None:
        raise RuntimeError("Chromium is not on PATH; tests/support/install_browser.sh installs it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_FLAGS)
