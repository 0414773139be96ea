"""What a search must find, from the operations that read the bank's evidence and ledger themselves."""

from fairbank import api
from fairbank.bank.view import STATUSES
from fairbank_schemas.column import VERDICTS


def assert_searches_agree(office):
    """With the export, the status and the histories. Gives the questions, by label."""
    status, export = api.bank_status(office.toml), api.export_bank(office.toml)
    found = api.find_questions(office.toml, limit=1000)
    rows = {(one.item_id, one.version): one for one in found.questions}
    histories = {item_id: office.history(item_id) for item_id in set(export.item_id)}
    awaiting = {(one.item_id, one.question) for one in status.awaiting}
    assert sorted(rows) == sorted(set(zip(export.item_id, export.version, strict=True)))

    sittings, flags = {}, {}
    for (item_id, version), own in export.groupby(["item_id", "version"]):
        row, history = rows[item_id, version], histories[item_id]
        current = [one for one in history.evidence if one.version == version and one.is_current]
        evidence = [one for one in history.evidence if one.question == current[0].question]
        sittings[row.label] = {gap.sitting for one in evidence for gap in one.sittings}
        flags[row.label] = {one.contrast for one in current if one.is_flagged}
        drift = [one.verdict for one in history.drift if one.version == version and one.verdict != "inconclusive"]
        assert row.verdicts == dict(zip(own.contrast, own.verdict, strict=True))
        assert ({row.status}, row.n_sittings, row.which) == (set(own.status), own.n_sittings.max(), current[0].which)
        assert (row.is_flagged, row.drifted) == (bool(flags[row.label]), drift[-1:] == ["drifted"])
        assert row.awaiting == ((item_id, current[0].question) in awaiting)

    def finds(rule, **filters):
        expected, got = list(filter(rule, found.questions)), api.find_questions(office.toml, limit=1000, **filters)
        assert (got.total, got.questions) == (len(expected), expected), filters

    def has(row, verdict, contrast):
        pooled = row.verdicts.get(contrast) == verdict
        return pooled or (verdict == "flagged" and contrast in flags[row.label])

    for verdict in VERDICTS:
        finds(lambda row, v=verdict: any(has(row, v, name) for name in row.verdicts), verdict=verdict)
        for contrast in found.contrasts:
            finds(lambda row, v=verdict, c=contrast: has(row, v, c), verdict=verdict, contrast=contrast)
    for contrast in found.contrasts:
        finds(lambda row, name=contrast: name in row.verdicts, contrast=contrast)
    for name in STATUSES:
        finds(lambda row, name=name: row.status == name, status=name)
    for topic in found.topics:
        finds(lambda row, name=topic: row.topic == name, topic=topic)
    for sitting in found.sittings:
        finds(lambda row, name=sitting: name in sittings[row.label], sitting=sitting)
    finds(lambda row: row.awaiting, awaiting=True)
    finds(lambda row: row.drifted, drifted=True)

    summary = api.bank_summary(office.toml)
    assert (set(found.contrasts), found.sittings) == (set(status.verdicts), status.sittings)
    assert set(found.topics) == {row.topic for row in found.questions} - {""}
    assert (summary.n_questions, summary.n_sittings) == (len(rows), status.n_sittings)
    assert (summary.n_awaiting, summary.panels) == (len(awaiting), status.panels)
    return {row.label: row for row in found.questions}
