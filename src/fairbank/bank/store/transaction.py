"""Every query, gathered from the files that hold them by subject."""

from fairbank.bank.store.decisions import Decisions
from fairbank.bank.store.drift import Calibrations
from fairbank.bank.store.evidence import PooledEvidence
from fairbank.bank.store.panels import Panels
from fairbank.bank.store.search import Search


class Transaction(Calibrations, Decisions, Panels, PooledEvidence, Search):
    """An `audit` of None stands for all the bank's sittings, and `item_ids` of None for all its questions."""
