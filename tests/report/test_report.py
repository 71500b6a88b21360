"""The report, as a browser sees it."""

import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, require
from findings.handmade import marked

pytestmark = pytest.mark.usefixtures("scratch")

NAME = "<img src=x onerror=document.write(6*7)>\x1b"


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def load(path):
    command = [require("chromium"), "--headless", "--no-sandbox", "--disable-gpu", "--dump-dom"]
    command += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += [f"--user-data-dir={Path.cwd()}/profile", Path(path).absolute().as_uri()]
    result = subprocess.run(command, capture_output=True, check=True, timeout=120)
    return Page(result.stdout.decode())


@pytest.mark.sweep
def test_in_a_browser(compiled):
    Path(NAME).write_bytes(b"T.</div><script>")
    env_fuzz("record", compiled("findings/programs/three_faults.c"), NAME)
    stats = fuzz("--seed", 1, "--max-execs", 50_000)
    assert env_fuzz("report").stdout == b"out/report.html\n"
    page = load("out/report.html")
    names = [tag for tag, _ in page.tags]
    assert names.count("details") == stats["crashes"] == 3
    assert ("path", "line") in [(tag, attributes.get("class")) for tag, attributes in page.tags]
    assert not {"img", "script", "iframe"} & set(names)
    assert {each["href"] for _, each in page.tags if "href" in each} == {"data:,"}
    assert f"three_faults.c:{marked('three_faults.c', 'table')}" in page.text
    assert NAME.replace("\x1b", "\\x1b") in page.text
    assert "</div>" in page.text
    assert "50,000" in page.text


def test_before_fuzzing_and_with_bad_files():
    assert b"no recording" in env_fuzz("report", status=125).stderr
    env_fuzz("record", "true")
    env_fuzz("report", "--to", "page.html")
    assert "not been fuzzed" in Path("page.html").read_text()
    env_fuzz("report", "--to", "page.html")
    Path("page.html").write_text("mine")
    assert b"not a report" in env_fuzz("report", "--to", "page.html", status=125).stderr
    Path("out/stats.json").write_text('{"version": 1, "sources": 3}')
    assert b"stats.json is damaged" in env_fuzz("report", status=125).stderr
