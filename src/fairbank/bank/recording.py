"""Recording an audit, or forgetting a sitting, and pooling again. The same audit a second time changes nothing."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from fairbank.analysis.overlap import Fingerprint
from fairbank.analysis.pooling import EVIDENCE, KEY, pool
from fairbank.bank.arrivals import RESULT_COLUMNS, Arrival, Arrivals, describe
from fairbank.bank.catalogue import Catalogue
from fairbank.bank.drift import recorded_drift, retrace, save_calibrations, unselected
from fairbank.bank.identity import Identity, Matches, match
from fairbank.bank.ledger import view_of
from fairbank.bank.questions import Held, assign_versions
from fairbank.bank.register import update_register
from fairbank.bank.store import Transaction, open_bank
from fairbank.bank.store.evidence import Verdicts
from fairbank.bank.store.opening import bank_as_it_is
from fairbank.bank.store.rows import Row, StoredSitting
from fairbank.bank.view import TOGETHER, BankView, Change
from fairbank.core.errors import InputError, Problem, quoted
from fairbank.core.files import digest
from fairbank.core.spelling import name_key
from fairbank.results import Manifest, Results
from fairbank.settings import Analysis, Settings
from fairbank_schemas.bank import POOLED


def check_arrivals(settings: Settings, arriving: Sequence[Identity]) -> None:
    """Raises what recording these sittings would raise, and changes nothing."""
    with bank_as_it_is(settings) as store:
        held = _held_sittings(store, Catalogue(store)) if store else []
    match(arriving, [one.identity for one in held], settings.sitting_is)


def record_audit(settings: Settings, results: Results, manifest: Manifest) -> tuple[BankView, pd.DataFrame]:
    """Adds the audit's sittings to the bank, superseding what it held of them, and pools the evidence again.

    Gives the bank as it then is, and the audit's table of DRIFT against all the earlier sittings.
    """
    arrivals = describe(settings, results, manifest)  # before the bank is locked
    with open_bank(settings, "create") as store:
        audit = _record(store, arrivals, results.calibrations, manifest, settings.sitting_is)
        return view_of(store, audit), recorded_drift(store, audit, results.items)


def forget(store: Transaction, name: str, folder: str | None) -> None:
    found = [one for one in store.sittings() if one.name == name and folder in (None, one.folder)]
    if not found:
        raise InputError(Problem(f'The bank has no such sitting as "{name}".', "See fairbank bank status."))
    if len(found) > 1:
        folders = ", ".join(one.folder for one in found)
        raise InputError(Problem(f'Several sittings are named "{name}".', f"Choose with `folder=`: {folders}."))
    store.remember_questions(found[0].id)
    _take_out(store, found[0].id, name, store.last_audit()[0])
    retrace(store)
    _pool_the_rest(store, Change(kind="forgotten", sitting=name))


def forget_contrast(store: Transaction, name: str, audit: int) -> None:
    """In this audit's sittings, under whatever groups it has had."""
    contrasts, is_found = [number for number, its, _ in store.contrasts() if its == name], False
    for sitting in store.sittings(audit) if contrasts else ():
        if rows := [row for row in store.sitting_results(sitting.id) if row["contrast_id"] in contrasts]:
            store.supersede(store.last_audit()[0], sitting.name, rows)
            store.delete_results(sitting.id, contrasts)
            is_found = True
    if not is_found:
        raise InputError(
            Problem(
                f"This exam's sittings have no evidence by {quoted(name)}.",
                "Give a contrast's name as the bank has it.",
            )
        )
    _pool_the_rest(store)


def _pool_the_rest(store: Transaction, *news: Change) -> None:
    audit, _, analysis = store.last_audit()
    store.add_changes(audit, [*news, *repool(store, Analysis.model_validate_json(analysis))])


def _take_out(store: Transaction, sitting: int, name: str, audit: int) -> None:
    store.supersede(audit, name, store.sitting_results(sitting))
    store.delete_sitting(sitting)


def _record(
    store: Transaction, arrivals: Arrivals, calibrations: pd.DataFrame, manifest: Manifest, declared: Mapping[str, str]
) -> int:
    catalogue = Catalogue(store)
    held = {one.identity: one for one in _held_sittings(store, catalogue)}
    matches = match([one.identity for one in arrivals.sittings], list(held), declared)
    arriving = [one for one in arrivals.sittings if one.identity not in matches.copies]
    places = _places(arriving, matches, held)

    analysis = manifest.analysis.model_dump_json()
    digests, copies = [one.digest for one in arrivals.sittings], [one.name for one in matches.copies]
    content = digest(analysis, digests, copies, calibrations["obstacle"].tolist())
    audit, last_content, _ = store.last_audit()
    if content == last_content and all(
        (old := place.stored) and old.last_audit_id == audit and old.digest for place in places
    ):
        return audit

    audit = store.add_audit(manifest.title, analysis, content)
    news = [
        Change(kind="copy", sitting=copy.name_beside(original), before=original.name_beside(copy))
        for copy, original in (matches.copies | matches.doubles).items()
    ]
    for double in map(held.pop, matches.doubles):
        _take_out(store, double.id, double.identity.name, audit)
    placed = list(zip(arriving, places, strict=True))
    changed = [(new, place) for new, place in placed if not place.stored or new.digest != place.stored.digest]
    before = {place.id: store.verdicts(place.id) for _, place in changed if place.stored}
    news += _arrival_news(changed, [one for one in held.values() if one not in places], store)
    figures = unselected(calibrations, [new.identity for new, _ in changed], held.values(), store) if changed else {}
    news += assign_versions(changed, list(held.values()), _forgotten_sittings(store, catalogue), catalogue, figures)
    store.save_versions(list(catalogue.unsaved.values()), arrivals.images)
    store.save_sittings([_as_stored(arrival, place, audit) for arrival, place in placed])
    contrasts = {one["name"]: store.save_contrast(one | {"last_audit_id": audit}) for one in arrivals.contrasts}
    store.add_scope(audit, [place.id for place in places], contrasts.values())
    if changed:
        news += _replace_results(store, changed, contrasts, audit)
    for arrival, place in changed:
        if place.stored:
            news += _sitting_news(arrival.identity.name, before[place.id], store.verdicts(place.id))
    save_calibrations(store, calibrations, {arrival.identity.name: place for arrival, place in placed})
    retrace(store)
    store.add_changes(audit, news + repool(store, manifest.analysis))
    return audit


def _held_sittings(store: Transaction, catalogue: Catalogue) -> list[Held]:
    held = {}
    for one in store.sittings():
        inputs, rows = json.loads(one.inputs), Fingerprint.model_validate_json(one.fingerprint)
        identity = Identity(one.name, one.folder, one.responses, inputs, one.n_analysed, {}, rows)
        held[one.id] = Held(one.id, one.position, identity, one)
    return _with_questions(held, store.appearances(), catalogue)


def _forgotten_sittings(store: Transaction, catalogue: Catalogue) -> list[Held]:
    uses = store.forgotten()
    held = {at: Held(-at, -at, Identity("", "", "", {}, 0, {}, Fingerprint())) for at in {use[0] for use in uses}}
    return _with_questions(held, uses, catalogue)


def _with_questions(
    held: dict[int, Held], uses: list[tuple[int, int, int, float | None]], catalogue: Catalogue
) -> list[Held]:
    keys = {number: name_key(version.item_id) for number, version in catalogue.by_id.items()}
    for sitting, version, n_given, facility in uses:
        held[sitting].identity.figures[keys[version]] = (n_given, facility)
        held[sitting].versions[keys[version]] = catalogue.by_id[version]
    return list(held.values())


def _places(arriving: list[Arrival], matches: Matches, held: dict[Identity, Held]) -> list[Held]:
    """New sittings go last, and then the audit's sittings take their places in the order in which it lists them."""
    fresh = iter(range(1 + max((max(one.id, one.position) for one in held.values()), default=0), 2**31))
    replaced = {new: held[old] for new, old in matches.replaces.items()}
    for new in matches.declared:
        replaced[new].afresh = True
    places = [replaced.get(one.identity) or Held(at := next(fresh), at, one.identity) for one in arriving]
    for place, position in zip(places, sorted(place.position for place in places), strict=True):
        place.position = position
    return places


def _as_stored(arrival: Arrival, place: Held, audit: int) -> StoredSitting:
    """A filter that leaves fewer of the same file's rows does not change what the bank knows the sitting by."""
    rows, old = arrival.identity, place.stored
    fingerprint, n_analysed = rows.fingerprint.model_dump_json(), rows.n_analysed
    if old and old.responses == rows.responses != "" and old.n_analysed > n_analysed and old.fingerprint != "{}":
        fingerprint, n_analysed = old.fingerprint, old.n_analysed
    return StoredSitting(
        id=place.id,
        position=place.position,
        first_audit_id=place.stored.first_audit_id if place.stored else audit,
        last_audit_id=audit,
        title=arrival.title,
        inputs=json.dumps(arrival.identity.inputs),
        fingerprint=fingerprint,
        n_analysed=n_analysed,
        digest=arrival.digest,
        **{name: getattr(arrival.identity, name) for name in ("name", "folder", "responses")},
    )


def _replace_results(
    store: Transaction, changed: list[tuple[Arrival, Held]], contrasts: dict[str, int], audit: int
) -> list[Change]:
    """Results that differ from their successors are superseded. Those of contrasts not tested now still count."""
    names = {number: name for number, name, _ in store.contrasts()}
    appearances, tables, kept, news = list[Row](), [], list[Row](), list[Change]()
    for arrival, place in changed:
        ids = {item["item_id"]: place.versions[name_key(item["item_id"])].id for item in arrival.items}
        appearances += [
            {"version_id": ids[item["item_id"]], "sitting_id": place.id}
            | {name: item[name] for name in ("status", "topic", "n_given", "facility")}
            for item in arrival.items
        ]
        tests = arrival.tests
        links = {"version_id": tests["item_id"].map(ids), "contrast_id": tests["contrast"].map(contrasts)}
        tables.append(tests[RESULT_COLUMNS].assign(sitting_id=place.id, **links))
        if not place.stored:
            continue
        successors, used = set(map(_outcome, tables[-1].to_dict("records"))), set(ids.values())
        others, gone = list[Row](), list[Row]()
        for row in store.sitting_results(place.id):
            if row["contrast_id"] not in contrasts.values() and row["version_id"] in used and not place.afresh:
                others.append(row)
            elif _outcome(row) not in successors:
                gone.append(row)
        store.supersede(audit, place.stored.name, gone)
        store.clear_sitting(place.id)
        kept += others
        corrected = json.loads(place.stored.inputs).items() - arrival.identity.inputs.items()
        for contrast in sorted({names[row["contrast_id"]] for row in others}):
            if contrast in contrasts or corrected:
                kind = "regrouped" if contrast in contrasts else "stale"
                news.append(Change(kind=kind, sitting=arrival.identity.name, contrast=contrast))
    store.add_results(appearances, pd.concat(tables, ignore_index=True), kept)
    return news


def _outcome(row: Mapping[Any, Any]) -> tuple[object, ...]:
    beta = None if pd.isna(row["sibtest_beta"]) else round(row["sibtest_beta"], 9)
    return row["version_id"], row["contrast_id"], row["verdict"], beta


def repool(store: Transaction, analysis: Analysis) -> list[Change]:
    """All at once, since a question's verdict depends on its whole family. A flag that this lifts is kept."""
    before, flags, results = store.verdicts(), store.flags(), store.results(EVIDENCE)
    if results.empty:
        store.replace_pooled(pd.DataFrame())
    else:
        results["position"] = results["sitting_id"].map({one.id: one.position for one in store.sittings()})
        results = results.sort_values(["position", *KEY], ignore_index=True)
        pooled = pool(results, analysis)
        pooled["is_current"] = _is_current(store, results.groupby(KEY, as_index=False)[["position"]].max())
        store.replace_pooled(pooled[[*KEY, "is_current", *(column.name for column in POOLED)]])
    store.supersede(store.last_audit()[0], TOGETHER, [flags[key] for key in sorted(flags.keys() - store.flags())])
    update_register(store)
    # Only flags raised or lifted are news: every new sitting moves many questions from inconclusive to cleared.
    news = _verdict_news("pooled", "", before, store.verdicts(), {row[:2]: row[3] for row in store.names(None)})
    return [one for one in news if "flagged" in (one.before, one.after)]


def _is_current(store: Transaction, last_seen: pd.DataFrame) -> pd.Series:
    """The version of a question's latest sitting and, under each contrast's name, the groups tested there last."""
    position, version = last_seen["position"], last_seen["version_id"]
    questions = store.item_ids() | {number: f"{item}\0{nth}" for number, item, _, nth in store.later_questions()}
    contrasts = pd.DataFrame(store.contrasts(), columns=["id", "name", "audit"]).set_index("id")
    name, audit = (last_seen["contrast_id"].map(contrasts[column]) for column in ("name", "audit"))
    recency = position * (audit.max() + 1) + audit
    latest = position.groupby(version).transform("max") == position.groupby(version.map(questions)).transform("max")
    return pd.Series(latest & (recency == recency.groupby([version, name]).transform("max")))


def _arrival_news(changed: list[tuple[Arrival, Held]], others: list[Held], store: Transaction) -> Iterator[Change]:
    """A sitting whose folder and name a new one has taken gets a name of its own."""
    for arrival, place in changed:
        new = arrival.identity
        yield Change(kind="replaced" if place.stored else "added", sitting=new.name)
        if new.name != place.identity.name:
            yield Change(kind="renamed", sitting=new.name, before=place.identity.name)
        for old in others:
            if old.stored and old.stored.name == new.name:
                one_paper = not old.versions.keys().isdisjoint(new.figures)
                if old.stored.folder == new.folder and (one_paper or not place.stored):
                    store.save_sittings([replace(old.stored, name=old.identity.label, folder="", digest="")])
                    yield Change(kind="renamed", sitting=old.identity.label, before=new.name)
                elif one_paper and not place.stored:
                    yield Change(kind="namesake", sitting=new.name)


def _sitting_news(sitting: str, old: Verdicts, new: Verdicts) -> Iterator[Change]:
    for position, (kind, part) in enumerate([("item", "item_id"), ("contrast", "contrast")]):
        was, now = ({key[:2][position] for key in verdicts} for verdicts in (old, new))
        for name in sorted(was ^ now):
            yield Change(kind=kind, sitting=sitting, **{part: name, "before" if name in was else "after": name})
    yield from _verdict_news("verdict", sitting, old, new, {})


def _verdict_news(
    kind: str, sitting: str, old: Verdicts, new: Verdicts, names: Mapping[tuple[str, int], str]
) -> Iterator[Change]:
    for key in sorted(key for key in old.keys() & new.keys() if old[key] != new[key]):
        name = names.get((key[0], key[2]), key[0])
        yield Change(kind=kind, sitting=sitting, item_id=name, contrast=key[1], before=old[key], after=new[key])
