"""Which blanks are omissions, and which are items that a candidate was never given."""

from collections.abc import Iterator

import numpy as np

from fairbank.core.arrays import Bools, Codes, Floats, Ints, evenly_spaced
from fairbank.core.errors import InputError, Problem, listed, quoted
from fairbank.core.sitting import DOUBLE_MARKED, FOCAL, NOT_PRESENTED, OMITTED, REFERENCE, Sitting
from fairbank.ingest.cohort import Cohort
from fairbank.settings import Settings

_SAMPLE = 2_000  # candidates, evenly spaced
_MOST_OMITTED = 0.75  # of all responses; real exams reach two thirds
_BLOCK_ITEMS = 5  # fewer may be the parts of one question, unless they are a quarter of the test
_BLOCK_CANDIDATES = 10
_STRAY_ITEMS = 3
_CORRELATIONS = (0.5, 0.25)  # between the blanks of a block's items, tried in turn: ordinary omissions blur a block
_SHARP_STOP = 8  # candidates who stop at the very same item, as on a shorter paper and unlike those who run out of time
_STRIP = 512  # items, a multiple of 8
_WHOLE_GROUP = 20  # candidates who could not all have omitted an item by choice


def settle_blanks(sitting: Sitting, cohort: Cohort, settings: Settings) -> tuple[str, ...]:
    """Marks what was never presented, refuses a design that the settings do not describe, and returns warnings."""
    codes = sitting.responses.codes
    silent = codes.max(axis=1) < DOUBLE_MARKED
    codes[silent] = NOT_PRESENTED
    stray = None if sitting.forms is None else _confine_to_forms(codes, sitting.forms)
    unanswered = sitting.items["item_id"][silent]
    warnings = (f"Nobody answered {listed(unanswered)}: taken as not presented.",) if len(unanswered) else ()
    if settings.blank != "omitted" or settings.allow_blank_blocks:
        return warnings
    _refuse_undeclared_design(sitting, stray, cohort, settings)
    return (*warnings, *_withhold_unseen(sitting))


def _refuse_undeclared_design(sitting: Sitting, stray: Bools | None, cohort: Cohort, settings: Settings) -> None:
    codes, forms, file = sitting.responses.codes, sitting.forms, cohort.papers[0].table.file
    if forms is not None and stray is not None and (misfiled := _misfiled_candidate(codes, forms, stray)) is not None:
        rule = "This candidate answered items that almost nobody else on the same form did."
        remedy = 'Correct the form, or set blank = "not_presented". If all is right, set allow_blank_blocks = true.'
        raise InputError(Problem(rule, remedy, file, cohort.who(int(np.flatnonzero(cohort.kept)[misfiled]))))
    for form in range(1 if forms is None else forms.max() + 1):
        candidates = np.arange(codes.shape[1]) if forms is None else np.flatnonzero(forms == form)
        if len(block := _blank_block(codes, candidates)):
            raise InputError(_block_problem(list(sitting.items["item_id"].iloc[block]), file, settings))


def _withhold_unseen(sitting: Sitting) -> Iterator[str]:
    """Scored as omitted, an item that one group never saw would be flagged as grossly unfair."""
    codes = sitting.responses.codes
    for grouping in sitting.groupings:
        reference, focal = (np.flatnonzero(grouping.membership == group) for group in (REFERENCE, FOCAL))
        for label, group, others in ((grouping.reference, reference, focal), (grouping.focal, focal, reference)):
            if items := _unseen_by(codes, group, others):
                codes[np.ix_(np.array(items), group)] = NOT_PRESENTED
                ids = listed(sitting.items["item_id"].iloc[items])
                yield f"Nobody in the group {quoted(label)} answered {ids}: taken as not presented to them."


def _block_problem(ids: list[str], file: str, settings: Settings) -> Problem:
    within = f" within a form ({quoted(settings.form)})" if settings.form else ""
    rule = f"Blanks fall in blocks{within}, as if some candidates were not given these items."
    remedy = (
        'Name the candidates\' column for their form, as in form = "booklet", or set blank = "not_presented". '
        "If the candidates did omit them, set allow_blank_blocks = true."
    )
    return Problem(rule, remedy, file, f"items {listed(ids, 4)}")


def _confine_to_forms(codes: Codes, forms: Ints) -> Bools:
    """An item is on a form if anyone on it answered it. Returns, as items x forms, where only a stray few did."""
    sizes = np.bincount(forms)
    stray = np.empty((len(codes), len(sizes)), dtype=bool)
    for item, row in enumerate(codes):
        shares = np.bincount(forms[row >= DOUBLE_MARKED], minlength=len(sizes)) / sizes
        if not shares.all():
            row *= (shares > 0).take(forms)  # NOT_PRESENTED is 0
        stray[item] = (shares > 0) & (shares <= 0.05) & (shares.max() >= 0.5)
    return stray


def _misfiled_candidate(codes: Codes, forms: Ints, stray: Bools) -> int | None:
    """Someone recorded on the wrong form, whose answers would make everyone else on it seem to omit those items."""
    for form in np.flatnonzero(stray.sum(axis=0) >= _STRAY_ITEMS):
        members = np.flatnonzero(forms == form)
        cells = codes[np.ix_(stray[:, form], members)]
        if np.mean(cells == OMITTED) > 0.5:
            return int(members[np.argmax((cells >= DOUBLE_MARKED).sum(axis=0))])
    return None


def _unseen_by(codes: Codes, group: Ints, others: Ints) -> list[int]:
    """Items that a whole group left blank although most of the others answered them."""
    if len(group) < _WHOLE_GROUP or not len(others):
        return []
    silent = np.flatnonzero(codes.take(group[:100], axis=1).max(axis=1) <= OMITTED).tolist()
    return [
        item
        for item in silent
        if (own := codes[item].take(group)).max() == OMITTED
        and np.count_nonzero(own == OMITTED) >= _WHOLE_GROUP
        and np.count_nonzero((rest := codes[item].take(others)) > OMITTED) > np.count_nonzero(rest == OMITTED)
    ]


def _blank_block(codes: Codes, candidates: Ints) -> Ints:
    """Items whose blanks, among these candidates, follow a design and not the candidates' choice. Empty if none."""
    sample = codes.take(candidates[evenly_spaced(len(candidates), _SAMPLE)], axis=1)
    items = np.flatnonzero(
        np.count_nonzero(sample == OMITTED, axis=1) >= max(_BLOCK_CANDIDATES, 0.03 * sample.shape[1])
    )
    if len(items) < 2:
        return items[:0]
    blank = sample[items] == OMITTED
    if blank.sum() > _MOST_OMITTED * np.count_nonzero(sample) or _fixed_length(blank):
        return items
    found = _never_together((sample[items] >= DOUBLE_MARKED) | (sample[items] == NOT_PRESENTED))
    if not found.any():
        stops = np.bincount(np.logical_and.accumulate(sample[::-1] <= OMITTED).sum(axis=0), minlength=len(codes) + 1)
        found = _all_or_nothing(
            blank, min(_BLOCK_ITEMS, max(3, len(codes) // 4)), stops if items[-1] == len(codes) - 1 else None
        )
    return items[found]


def _fixed_length(blank: Bools) -> bool:
    """Random draws from a bank give everyone the same number of items. Omitters vary more than chance, not less."""
    rates = blank.mean(axis=1)
    by_chance = float(np.sum(rates * (1 - rates)))
    return blank.shape[1] >= 50 and by_chance > 1 and float(blank.sum(axis=0).var()) < 0.4 * by_chance


def _never_together(answered: Bools) -> Bools:
    """Items in different booklets. Omissions go together, so they make pairs of answers commoner than chance."""
    counts = answered.sum(axis=1, dtype=np.float32)
    telling = min(20, 8 + 2 * np.log(len(answered)))  # the more pairs, the likelier that one is empty by chance
    found = np.zeros(len(answered), dtype=bool)
    for start, together in _products(answered.astype(np.float32)):
        by_chance = np.outer(counts[start : start + _STRIP], counts[start:]) / answered.shape[1]
        apart = (by_chance >= telling) & (together < 0.05 * by_chance)
        found[start : start + _STRIP] |= apart.any(axis=1)
        found[start:] |= apart.any(axis=0)
    return found


def _products(rows: Floats) -> Iterator[tuple[int, Floats]]:
    """The upper half of `rows @ rows.T` in strips, each with its first row's number. Whole, it could be 100 MB."""
    for start in range(0, len(rows), _STRIP):
        yield start, rows[start : start + _STRIP] @ rows[start:].T


def _all_or_nothing(blank: Bools, fewest: int, stops: Ints | None) -> Bools:
    """A set of items that many leave wholly blank and hardly anyone nearly so. Running out of time is gradual.

    `stops` counts the candidates by how many blanks their paper ends in, if `blank` reaches that end.
    """
    for block in _blank_together(blank, fewest):
        left = blank[block].sum(axis=0)
        wholly = np.count_nonzero(left == block.sum())
        nearly = np.count_nonzero(left > 0.6 * block.sum()) - wholly
        many = _BLOCK_CANDIDATES if block.sum() >= _BLOCK_ITEMS else max(_BLOCK_CANDIDATES, len(left) / 4)
        sharp = (
            stops is None
            or not block[block.argmax() :].all()
            or stops[block.sum() :].max() >= max(_SHARP_STOP, 0.3 * wholly)
        )
        if wholly >= many and nearly <= 0.05 * wholly and sharp:
            return block
    return np.zeros(len(blank), dtype=bool)


def _blank_together(blank: Bools, fewest: int) -> Iterator[Bools]:
    n_items = len(blank)
    centred = np.subtract(blank, blank.mean(axis=1, keepdims=True), out=np.empty(blank.shape, np.float32))
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9)
    levels = np.zeros((len(_CORRELATIONS), n_items, -(-n_items // 8)), np.uint8)  # a bit per pair of items
    for start, correlations in _products(centred):
        for alike, least in zip(levels, _CORRELATIONS, strict=True):
            alike[start : start + _STRIP, start // 8 :] = np.packbits(correlations >= least, axis=1)
            alike[start:, start // 8 : (start + _STRIP) // 8] = np.packbits(correlations >= least, axis=0).T
    for alike in levels:
        for core in np.unique(alike[np.bitwise_count(alike).sum(axis=1) >= fewest], axis=0):
            # Widened, or a few neighbours on a gradual slope would pass for a block.
            block = np.bitwise_or.reduce(alike[np.flatnonzero(np.unpackbits(core))])
            yield np.unpackbits(block, count=n_items).astype(bool)
