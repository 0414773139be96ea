"""The figures that report.html's templates are given."""

import pandas as pd

from fairbank.analysis.verdicts import FLAG_RULES, LATENT_RULES
from fairbank.core import thresholds
from fairbank.core.files import sha256
from fairbank.reports.board import overview
from fairbank.reports.board.causes import describe_leads
from fairbank.reports.board.conclusion import FirstPage
from fairbank.reports.board.consequences import describe_consequences
from fairbank.reports.board.coverage import describe_coverage
from fairbank.reports.board.technical import describe_technical
from fairbank.reports.saved import SavedAudit
from fairbank.results import Manifest
from fairbank.stats import methods
from fairbank_schemas.column import VERDICTS

MOST_ALERTS = 2  # of a kind, on the first page


def board_context(audit: SavedAudit, summary: FirstPage) -> dict[str, object]:
    results, analysis = audit.reported, audit.manifest.analysis
    deciders = [method for method in methods.METHODS if any(map(method.serves, results.tests["matching"].unique()))]
    return {
        "methods": deciders,
        "models": _models(results.tests) or [analysis.model],
        "latent_rules": [rule.description for rule in LATENT_RULES] if methods.LATENT in deciders else [],
        "most_alerts": MOST_ALERTS,
        "verdicts": VERDICTS,
        "effect_classes": thresholds.CLASSES,
        "limits": {"beta": thresholds.BETA, "sd": thresholds.SMD, "r2": thresholds.R2[analysis.r2_classes]},
        "flag_rules": [rule.description for rule in FLAG_RULES[analysis.policy] if rule.method in deciders],
        "flags": summary.flags,
        "technical": describe_technical(results, audit.outcomes),
        "has_forms": bool((results.contrasts["n_forms"] > 1).any()),
        "leads": describe_leads(results),
        "many_marks": bool(results.tests["item_sd"].notna().any()),
        "coverage": describe_coverage(results, analysis),
        "classes": overview.count_classes(results, analysis),
        "chance": overview.against_chance(results.tests),
        "histograms": overview.effect_histograms(results.tests),
        "trends": overview.trends(results),
        "topics": overview.topics(results),
        "n_bundles": int(results.bundles["sibtest_p"].count()),
        "bundles": overview.notable_bundles(results.bundles, analysis),
        "effects": describe_consequences(results, audit.outcomes),
        "purified": analysis.purify and not analysis.anchors and not audit.manifest.settings.get("external_score"),
        "matched_on": results.contrasts["matched_on"].unique().tolist(),
        "fingerprint": _fingerprint(audit.manifest),
    }


def _models(tests: pd.DataFrame) -> list[str]:
    """Those that decided, where the results name them: another may have stood in for the one asked for."""
    named = tests.loc[tests["matching"] == "latent", "irt_model"]
    return sorted(set(named) - {""})


def _fingerprint(manifest: Manifest) -> str:
    """Short enough to compare by eye on a signed page."""
    digest = sha256(manifest.model_dump_json(include={"analysis", "settings", "inputs"}).encode())
    return " ".join(digest[start : start + 4] for start in range(0, 16, 4))
