"""A real `benchlog serve`, and a browser tab that notes whatever a page should not do."""

import json
import re
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlencode
from urllib.request import urlopen

from playwright.sync_api import expect

expect.set_options(timeout=30_000)
OBEDIENT = """
import sys, threading
for order in sys.stdin:
    exec(order)
    print(threading.active_count(), flush=True)
"""


def order(process, code):
    process.stdin.write(f"{code}\n")
    process.stdin.flush()
    assert process.stdout.readline() == "1\n"


def ask(server, view, *arguments):
    with urlopen(f"{server.url}api/{view}?{urlencode([('a', each) for each in arguments])}") as answer:
        return json.load(answer)


def listed_runs(server):
    return ask(server, "search", "", "1", "")["runs"]


def eventually(get, is_right=bool, seconds=60):
    """Return the first value that is right."""
    until = time.monotonic() + seconds
    while not is_right(value := get()):
        assert time.monotonic() < until, f"it is still {value!r}"
        time.sleep(0.1)
    return value


@contextmanager
def serving(project, *options, **env):
    with project.start([sys.executable, "-m", "benchlog", "serve", "--port", "0", *options], **env) as server:
        try:
            line = server.stdout.readline()
            assert "http://" in line, server.stderr.read()
            server.url = re.search(r"http://\S+", line)[0]
            yield server
        finally:
            server.kill()


class Tab:
    def __init__(self, browser, root, **options):
        self.root, self.faults = root, []
        self.context = browser.new_context(**{"viewport": {"width": 1280, "height": 1000}} | options)
        self.page = page = self.context.new_page()
        page.set_default_timeout(30_000)
        page.on("console", lambda line: line.type in ("error", "warning") and self.faults.append(line.text))
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("dialog", lambda dialog: self.faults.append(f"a dialog: {dialog.message}") or dialog.dismiss())
        inside = root.removesuffix("index.html")
        page.on("request", lambda asked: asked.url.startswith(inside) or self.faults.append(f"asked for {asked.url}"))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.context.close()
        assert self.faults == [], self.faults

    def go(self, view="", **settings):
        self.page.goto("about:blank")
        self.page.goto(f"{self.root}#/{view}?{urlencode(settings)}")
        self.page.wait_for_selector("main:not([aria-busy]) h1")
        return self.page


def drawn(panel, points=None):
    """The panel's chart, once it is drawn, with so many points if that is given."""
    panel.scroll_into_view_if_needed()
    figure = panel.locator("figure[data-drawn]" if points is None else f'figure[data-drawn="{points}"]')
    figure.wait_for()
    return figure


def point_at(figure, line, index):
    """Move the mouse to a point, and give the hover."""
    box = figure.locator(".scatterlayer .trace:has(.point)").nth(line).locator(".point").nth(index).bounding_box()
    figure.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return figure.locator(".tooltip")


def plotted(figure, trace=0):
    return figure.locator(".canvas").evaluate(f"chart => [chart.data[{trace}].x, chart.data[{trace}].y]")
