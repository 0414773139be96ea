"""Which answers, and omissions, are commoner in one group than among equally able candidates of the other."""

import numpy as np

from fairbank.core.arrays import Bools, Columns, Floats, Ints
from fairbank.core.sitting import DOUBLE_MARKED, FIRST_ANSWER, OMITTED
from fairbank.matching.tallies import Tallies
from fairbank.stats.counts import Moments, ratio
from fairbank.stats.inference import two_sided_p
from fairbank.stats.mantel_haenszel import focal_excess, mantel_weight

_RARE = 0.01
_OTHER = DOUBLE_MARKED  # rare answers are counted with the double marks


def distractor_columns(tallies: Tallies, testable: Bools, keyed: Bools, min_count: int) -> tuple[Ints, Columns]:
    """The item of each row, and the rows: Mantel-Haenszel's weighted difference in the share choosing each option.

    An item without a key has no options, so it gets a row for omissions alone.
    """
    paper, code = tallies.paper, np.arange(tallies.paper.n_codes)
    chosen = tallies.by_code.sum(2)
    is_key = (paper.responses.marks >= paper.max_score[:, None]) & (code >= FIRST_ANSWER)
    rare = (code >= FIRST_ANSWER) & ~is_key & (chosen < np.maximum(min_count, _RARE * chosen.sum(1, keepdims=True)))
    by_option = _with_rare_together(tallies.by_code, rare)
    shown = by_option.any(2) & testable[:, None] & ((code == OMITTED) | (keyed[:, None] & paper.given))

    excess, variance, weight = np.zeros((3, *shown.shape))
    for block in tallies.blocks:
        for places, by_score in block.counts(block.tested):
            items = block.items[places]
            place, option = np.nonzero(shown[items])
            counts = _with_rare_together(by_score, rare[items])[place, option]
            n, rows = by_score[:, paper.given].sum(1), (items[place], option)
            block_excess, block_variance = focal_excess(Moments(n[place], counts, counts))
            excess[rows] += block_excess
            variance[rows] += block_variance
            weight[rows] += mantel_weight(n)[place]

    item, option = np.nonzero(shown)
    names = {OMITTED: "(omitted)", _OTHER: "(other)"}
    answers = paper.responses.answers
    labels = [names.get(o) or answers[i][o - FIRST_ANSWER] for i, o in zip(item.tolist(), option.tolist(), strict=True)]
    shares = by_option[shown] / tallies.sizes[item]
    return item, {
        "option": np.array(labels, object),
        "is_key": is_key[shown],
        "share_reference": shares[:, 0],
        "share_focal": shares[:, 1],
        "difference": ratio(excess, weight, np.nan)[shown],
        "difference_se": ratio(np.sqrt(variance), weight, np.nan)[shown],
        "p": two_sided_p(ratio(excess, np.sqrt(variance), np.nan)[shown]),
    }


def _with_rare_together(counts: Floats, rare: Bools) -> Floats:
    """Counts whose first two axes are items and codes."""
    merged = counts.copy()
    merged[:, _OTHER] += np.einsum("ic,ic...->i...", rare.astype(float), counts)
    merged[rare] = 0
    return merged
