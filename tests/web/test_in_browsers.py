"""The site in Chromium and Firefox, with axe on every page."""

import json
import shutil
from contextlib import suppress

import pytest
from axe_playwright_python.base import AXE_SCRIPT

from banking import UNFAIR, dump
from fairbank import api
from fairbank.settings import load_settings
from serving import eventually, served

BUTTON = "main button.primary"


class Tab:
    """What both browsers' clients can do."""

    def __init__(self, client):
        self.client = client

    def __getattr__(self, name):
        return getattr(self.client, name)

    def shows(self, words):
        texts = [""]

        def look():
            with suppress(Exception):  # between two pages
                texts[0] = self.evaluate("document.readyState == 'complete' ? document.body.innerText : ''")
            return words in texts[0]

        with suppress(AssertionError):
            eventually(look, 120)
        assert words in texts[0], texts[0]

    def arrives(self, words):
        """At a page that has these words, and no fault of accessibility or width."""
        self.shows(words)
        faults = "found => found.violations.map(one => [one.id, one.nodes[0].html])"
        assert self.evaluate(f"(() => {{ {AXE_SCRIPT}\n; return axe.run().then({faults}) }})()") == []
        assert self.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert self.evaluate(
            "performance.getEntriesByType('resource').every(one => one.name.startsWith(location.origin))"
        )

    def values(self, selector, name):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(one => one.{name})")


@pytest.fixture
def chromium(browser):
    """The size of a phone."""
    page, errors = browser.new_context(viewport={"width": 375, "height": 700}).new_page(), []
    page.on("dialog", lambda dialog: dialog.accept())
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
    yield Tab(page)
    page.context.close()
    assert errors == []


@pytest.mark.parametrize("name", ["chromium", "firefox"])
def test_from_an_export_to_a_withdrawal(request, tmp_path, name):
    tab = request.getfixturevalue(name) if name == "chromium" else Tab(request.getfixturevalue(name))
    example = request.config.rootpath / "data/example"
    (folder := tmp_path / "office").mkdir()
    with served(folder, direct=name == "firefox") as site:
        tab.goto(site.entrance)
        tab.arrives("There is no exam here yet")
        tab.click("a[href='/new']")
        tab.arrives("Choose files")
        tab.fill("#title", "My exam")
        tab.fill("#sitting", "spring")
        tab.set_input_files(".drop input[multiple]", sorted((example / "spring").iterdir()))
        tab.shows("responses.csv")
        tab.click(BUTTON)
        tab.arrives("1 sitting is ready to audit")
        tab.fill("#pass_mark", "15")
        tab.click(".saving button")
        tab.shows("The settings are saved")
        tab.shows("1 sitting is ready to audit")
        tab.click("#run")
        tab.arrives("1 sitting, 30 tests: 2 questions flagged, 18 tests inconclusive.")
        exam = tab.evaluate("location.origin + location.pathname")
        tab.click("a.primary")
        tab.shows("Q018")
        tab.goto(tab.evaluate("location.href").replace("report.html", "analyst.html#question=Q018&in=spring&by=group"))
        tab.shows("[Simulated]")

        tab.goto(f"{exam}/panels")
        tab.arrives("Open a panel")
        tab.fill("#reviewers", "First")
        tab.click(BUTTON)
        tab.arrives("with 2 flagged questions and 2 decoys")
        tab.goto(tab.values(".copy input", "value")[0])
        for code in tab.values("form", "dataset.code"):
            for field in ("cause", "disadvantaged", "relevant", "recommendation"):
                tab.click(f"[data-code={code}] [name={field}][value='{UNFAIR[field]}']")
            tab.fill(f"[data-code={code}] textarea", "Simulated")
        tab.shows("✓ Saved")
        tab.arrives("You have answered every question")

        tab.goto(f"{exam}/panels/1")
        tab.click(BUTTON)
        tab.arrives("the panel would withdraw 2")
        form = ".decision:has([value=Q018])"
        tab.click(f"{form} [value=withdraw]")
        tab.fill(f"{form} textarea", "Panel 1")
        tab.fill(".decision:has([value=Q012]) textarea", "Begun")
        tab.click(f"{form} button")
        tab.shows("Recorded: withdraw Q018")
        assert tab.values(".decision textarea", "value") == ["Begun"]
        for address, words in (
            (f"{exam}/question?id=Q018", "Its status in the bank is withdrawn"),
            (f"{exam}/bank?status=withdrawn", "1 question"),
            (f"{exam}/paper", "Check the draft"),
            (f"{exam}/sittings", "Add a sitting"),
            (f"{exam}/sitting?name=spring", "responses.csv"),
            (f"{exam}/settings/text", "audit.toml"),
            (f"{site.address}/planning", "Power: 86.0%"),
            (f"{site.address}/people", "reviewer on panel 1 of My exam"),
            (site.address, "1 flagged question in its bank awaits a decision"),
        ):
            tab.goto(address)
            tab.arrives(words)

    shutil.copytree(example / "spring", tmp_path / "by hand/spring")
    toml = api.init(tmp_path / "by hand").path
    toml.write_text(f'bank = "bank.sqlite"\npass_mark = 15\n{toml.read_text()}')
    out = api.run_audit(toml, tmp_path / "out", direct=True).out
    api.decide(toml, "Q018", "withdraw", by="First officer", reason="Panel 1")
    assert next(folder.glob("my-exam/reports/2*/results.csv")).read_bytes() == (out / "results.csv").read_bytes()
    assert (
        api.export_bank(folder / "my-exam")
        .drop(columns="decided")
        .equals(api.export_bank(toml).drop(columns="decided"))
    )


def test_a_reviewers_page_keeps_what_could_not_be_sent_and_shows_a_conflict(chromium, panel):
    laptop, code = panel.reviewers[0], panel.reviewers[0].codes[0]
    reason = f"[data-code={code}] textarea"
    chromium.goto(panel.handed["First"])
    chromium.route("**/answers", lambda route: route.abort())
    chromium.fill(reason, "Typed in a tunnel")
    chromium.shows("Not saved")
    laptop.answer(code, **UNFAIR)
    chromium.reload()
    assert chromium.input_value(reason) == "Typed in a tunnel"
    chromium.unroute("**/answers")
    chromium.arrives(f"Your earlier answer to “Why?” was: {UNFAIR['reason']}")
    chromium.click("text=Use the earlier answer")
    eventually(lambda: laptop.state()[code] == {"answer": UNFAIR | {"guess": ""}, "displaced": []})
    eventually(lambda: [row["reason"] for row in dump(load_settings(panel.toml))["answers"]] == [UNFAIR["reason"]])
    api.cancel_panel(panel.toml, 1, discard=True)
    chromium.fill(reason, "Too late")
    chromium.shows("This panel has closed")


def test_two_tabs_that_were_both_offline_lose_neither_answer(chromium, panel):
    code, context = panel.reviewers[0].codes[0], chromium.context
    context.route("**/answers", lambda route: route.abort())
    tabs = [context.new_page() for _ in range(2)]
    for tab in tabs:
        tab.goto(panel.handed["First"])
    for tab, words in zip(tabs, ("From one tab", "From the other"), strict=True):
        tab.fill(f"[data-code={code}] textarea", words)
        tab.close()
    context.unroute("**/answers")
    chromium.goto(panel.handed["First"])
    chromium.shows("Your earlier answer to “Why?” was: From one tab")
    assert panel.reviewers[0].state()[code]["answer"]["reason"] == "From the other"
    eventually(lambda: chromium.evaluate("localStorage.length") == 0)


def test_a_decision_can_be_made_by_keyboard_and_printed(chromium, site, printed):
    chromium.goto(site.entrance)
    chromium.goto(f"{site.address}{site.exam}/question?id=Q001")
    for _ in range(30):
        chromium.keyboard.press("Tab")
        if chromium.evaluate("document.activeElement.name") == "action":
            break
    for key in ("ArrowDown", "Tab", "W", "h", "y", "Tab", "Enter"):
        chromium.keyboard.press(key)
    chromium.shows("Recorded: monitor Q001")
    assert chromium.evaluate("document.activeElement.role") == "status"
    text = " ".join(printed(chromium.client))
    assert "First officer: Why" in text
    assert [words for words in ("Sign out", "Record the decision", "Planning") if words in text] == []
