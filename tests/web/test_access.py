"""Who may see and do what."""

import re
import shutil
import socket
import ssl
import subprocess
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from banking import PLANTED, UNFAIR
from fairbank import InputError, api
from fairbank.web.gate import ROUTES, cookie_name
from fairbank.web.server import Listening
from serving import Page, Reviewer, Visitor, command, files_in

OPEN_TO = {  # every other route is for officers
    "GET /enter/{secret}": {"nobody", "revoked", "officer", "board", "reviewer", "other reviewer"},
    "GET /": {"officer", "board"},
    "POST /leave": {"officer", "board"},
    "GET /reports/{report}/report.html": {"officer", "board"},
    "GET /review/{link}": {"reviewer"},
    "GET /review/{link}/answers": {"reviewer"},
    "POST /review/{link}/answers": {"reviewer"},
}


def invited(site, name, role):
    return site.officer.submit("/people", "Make the link", name=name, role=role).handed_links[name]


def token_of(visitor):
    return re.search(r'(?:name="token" value|data-pass)="(\w+)"', visitor.first.html)[1]


def test_every_route_as_each_role_and_as_nobody(panel):
    board, revoked = (Visitor(invited(panel, name, role)) for name, role in (("Chair", "board"), ("Gone", "officer")))
    panel.officer.submit("/people", "the link of Gone")
    visitors = dict(zip(("reviewer", "other reviewer"), panel.reviewers, strict=True))
    visitors |= {"nobody": None, "revoked": revoked, "board": board, "officer": panel.officer}
    parts = {
        "exam": panel.exam.split("/")[-1],
        "report": next(iter(panel.office.shelves()[0].reports)).key,
        "link": panel.reviewers[0].answers.split("/")[2],
        "secret": panel.entrance.split("/")[-1],
        "name": "analyst.html",
        "panel": 1,
        "reviewer": 1,
    }
    assert OPEN_TO.keys() <= {f"{one.method} {one.path}" for one in ROUTES}
    for role, visitor in visitors.items():
        # The pass is offered under both names and on every path, as no browser would.
        held = [cookie.value for cookie in visitor.client.cookies.jar] if visitor else []
        cookies = "; ".join(f"{cookie_name(panel, reviewer=kind)}={one}" for one in held for kind in (True, False))
        before = files_in(panel.office.folder)
        with httpx.Client(base_url=panel.address, headers={"Cookie": cookies}, trust_env=False) as client:
            for route in ROUTES:
                path = re.sub(r"\{(.*?)\}", lambda found: str(parts[found[1]]), route.path)
                data = {"token": token_of(visitor) if visitor else ""} if route.method == "POST" else None
                answer = client.request(route.method, f"{path}?name=May&id={PLANTED[0]}", data=data)
                is_open = role in OPEN_TO.get(f"{route.method} {route.path}", {"officer"})
                assert (answer.status_code not in (401, 403)) == is_open, (role, route.method, route.path)
                assert answer.status_code < (400 if is_open and route.method == "GET" else 500), route.path
                assert answer.headers["referrer-policy"] == "no-referrer"
                assert answer.headers["cache-control"] == "no-store"
                assert "frame-ancestors 'none'" in answer.headers["content-security-policy"]
                assert is_open or "Simulated" not in answer.text
        assert role == "officer" or files_in(panel.office.folder) == before


def test_a_board_member_is_led_to_the_boards_reports_alone(site):
    board = Visitor(invited(site, "Chair", "board"))
    [report] = [link for link in board.first.links.values() if link not in ("/", "#start")]
    assert board.client.get(report).content == (site.office.folder / "reports/exam/report.html").read_bytes()
    assert "sandbox" in board.client.get(report).headers["content-security-policy"]
    for name in ("analyst.html", "flagged.html", "results.csv", "results.xlsx", "REPORT.HTML"):
        assert board.get(report.replace("report.html", name)).status == 403


def test_a_reviewer_sees_nothing_that_would_unblind_them_or_of_another(panel):
    first, second = panel.reviewers
    second.answer(second.codes[0], **UNFAIR | {"reason": "The second reviewer's words"})
    shown = first.get(first.answers.removesuffix("/answers")).html + str(first.state())
    assert sorted(first.codes) == sorted(second.codes)
    assert not re.search(r"Q0\d\d|May|flagged|decoy|Simulated exam|second reviewer|/exams", shown.replace("May ", ""))


@pytest.mark.parametrize(
    ("token", "headers"),
    [
        ("", {}),
        ("0" * 64, {}),
        ("é", {}),
        (None, {"Origin": "https://elsewhere.example"}),
        (None, {"Origin": "http://127.0.0.1:1"}),
        (None, {"Origin": "null", "Sec-Fetch-Site": "cross-site"}),
        (None, {"Sec-Fetch-Site": "same-site"}),
    ],
)
def test_a_forged_form_is_refused(empty, token, headers):
    form = empty.officer.get("/people").form("Make the link")
    fields = form.fields | {"name": "Intruder", "role": "officer"}
    forged = fields | ({} if token is None else {"token": token})
    assert empty.officer.client.post("/people", data=forged, headers=headers).status_code == 403
    assert len(empty.links.all()) == 1
    own = {"Origin": "null", "Sec-Fetch-Site": "same-origin"}
    assert empty.officer.client.post("/people", data=fields, headers=own).status_code == 200


@pytest.mark.parametrize("host", ["elsewhere.example", "127.0.0.1.elsewhere.example", "localhost@elsewhere.example"])
def test_a_foreign_host_is_refused_even_with_the_link(empty, host):
    answer = empty.officer.client.get(empty.entrance, headers={"Host": host}, follow_redirects=False)
    assert (answer.status_code, answer.headers.get("set-cookie")) == (400, None)


def test_no_address_gives_candidates_files_or_anything_outside(site, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/audit.toml").write_text('title = "Outside the folder"')
    (site.office.folder / "linked").symlink_to(tmp_path / "outside")
    (site.office.folder / "other").mkdir()
    (site.office.folder / "other/audit.toml").symlink_to(tmp_path / "outside/audit.toml")
    assert "Outside the folder" not in site.officer.get("/").text
    report, responses = site.office.shelves()[0].reports[0], site.toml.parent / "sittings/May/responses.csv"
    for name, target in (("results.csv", responses), ("flagged.html", tmp_path / "outside/audit.toml")):
        (report.folder / name).unlink()
        (report.folder / name).symlink_to(target)
    names = "results.csv", "flagged.html", "manifest.json", "saved%2Ftests.parquet", "..%2F..%2Fexam%2Faudit.toml"
    asked = [f"/reports/{report.key}/{name}" for name in names]
    asked += [
        "/exam/sittings/May/responses.csv",
        f"{site.exam}/sitting?name=../..",
        "/exams/..%2Foutside",
        "/exams/%00",
    ]
    assert {site.officer.get(path).status for path in asked} == {404}
    candidate = responses.read_text().splitlines()[1].partition(",")[0]
    for path in ("", "/sittings", "/sitting?name=May", "/settings"):
        assert candidate not in site.officer.settled(site.exam + path).text


def test_a_link_is_stored_hashed_and_ends_when_it_expires(site):
    link = invited(site, "Second officer", "officer")
    second = Visitor(link)
    stored = b"".join([*files_in(site.office.folder).values(), *map(str.encode, files_in(site.office.folder))])
    for secret in (link.rpartition("/")[2], *second.client.cookies.values(), token_of(second)):
        assert secret.encode() not in stored
    assert link not in site.officer.get("/people").html
    [file] = (site.office.state / "links").iterdir()
    assert file.stat().st_mode & 0o077 == 0
    kept = site.links.all()[-1]
    assert timedelta(29) < kept.expires - datetime.now(UTC) <= timedelta(30)
    file.write_text(kept.model_copy(update={"expires": datetime.now(UTC)}).model_dump_json())
    assert (second.get("/").status, Visitor(link).first.status) == (401, 401)


def test_new_links_are_shown_only_to_the_officer_who_made_them(site):
    second = Visitor(invited(site, "Second officer", "officer"))
    made = site.officer.submit("/people", "Make the link", name="Chair", role="board")
    assert made.handed_links
    assert not second.get(str(made.response.url)).handed_links


def test_the_ledger_takes_its_name_from_the_link(site):
    second = Visitor(invited(site, "Second officer", "officer"))
    question = f"{site.exam}/question?id={PLANTED[0]}"
    done = second.submit(question, "Record", action="withdraw", reason="<i>Minute</i> 4", by="Someone else")
    [decision] = api.question_history(site.toml, PLANTED[0]).decisions
    assert (decision.decided_by, decision.reason) == ("Second officer", "<i>Minute</i> 4")
    assert "&lt;i&gt;Minute" in done.html


def test_a_new_link_for_a_reviewer_ends_the_old_one_and_keeps_their_answers(panel):
    old = panel.reviewers[0]
    old.answer(old.codes[0], reason="Begun")
    new = Reviewer(panel.officer.submit(panel.panel, "New link for First").handed_links["First"])
    assert old.answer(old.codes[0], reason="More").status_code == 401
    assert new.state()[old.codes[0]]["answer"]["reason"] == "Begun"


def test_a_reviewers_link_opens_nothing_once_the_panel_is_closed_or_the_bank_is_another(panel):
    reviewer = panel.reviewers[0]
    api.cancel_panel(panel.toml, 1)
    assert Visitor(panel.handed["First"]).first.status == 410
    (panel.toml.parent / "bank.sqlite").unlink()
    api.run_audit(panel.toml, panel.office.folder / "again", direct=True)
    assert api.create_panel(panel.toml, reviewers=2, out=None).panel == 1
    assert reviewer.answer(reviewer.codes[0], cause="no").status_code == 410
    assert "Simulated" not in Visitor(panel.handed["First"]).first.text


@pytest.mark.parametrize(
    ("given", "rule"),
    [
        ({"host": "0.0.0.0"}, "needs TLS"),
        ({"host": "office.example.org"}, "needs TLS"),
        ({"host": ""}, "needs TLS"),
        ({"url": "https://office.example.org"}, "needs TLS"),
        ({"host": "0.0.0.0", "tls_cert": "cert.pem"}, "need the site's address"),
        ({"proxy": True}, "need the site's address"),
        ({"proxy": True, "url": "http://office.example.org"}, "https://"),
        ({"proxy": True, "url": "https://office.example.org/fairbank"}, "no path"),
        ({"proxy": True, "url": "https://*"}, "https://"),
        ({"tls_key": "key.pem"}, "needs its certificate"),
    ],
)
def test_another_address_needs_tls(given, rule):
    with pytest.raises(InputError, match=rule):
        Listening(**{"host": "127.0.0.1", "port": 0} | given).check()


def test_the_command_serves_with_tls_adds_no_file_and_logs_no_link(audited, tmp_path, require):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    making = [require("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    subprocess.run([*making, *subject], check=True, capture_output=True)
    folder = shutil.copytree(audited, tmp_path / "office")
    before = files_in(folder).keys()
    with command(folder, "--tls-cert", cert, "--tls-key", key, "--name", "Registrar") as process:
        officer = Visitor(process.entrance, verify=ssl.create_default_context(cafile=cert))
        assert re.search("Registrar.*Simulated exam.*2 questions flagged", officer.first.text)
        assert re.search("HttpOnly.*SameSite=lax; Secure", officer.first.response.history[0].headers["set-cookie"])
        assert officer.get(f"{process.entrance}x").status == 401
        process.terminate()
        assert process.entrance.rpartition("/")[2] not in "".join(process.communicate())
    assert files_in(folder).keys() == before


def test_behind_a_proxy_the_links_have_its_address(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with command(tmp_path, "--port", port, "--proxy", "--url", "https://Office.example.org/") as process:
        path = process.entrance.removeprefix("https://office.example.org")
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=240) as proxy:
            cookie = proxy.get(path, headers={"Host": "office.example.org"}).headers["set-cookie"]
            headers = {"Host": "office.example.org", "Cookie": cookie.partition(";")[0]}
            assert "Secure" in cookie
            assert "no exam here yet" in Page(proxy.get("/", headers=headers)).text
            assert proxy.get("/", headers=headers | {"Host": "other.example.org"}).status_code == 400


def test_a_reviewer_is_not_told_what_is_wrong_in_the_office(panel):
    panel.toml.write_text(f"hush = 1\n{panel.toml.read_text()}")
    page = Visitor(panel.handed["First"]).first
    assert (page.status, re.search("hush|audit.toml", page.html)) == (503, None)
