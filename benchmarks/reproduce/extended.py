"""The extended forest against the original."""

import numpy as np

import oddrow
from benchmarks import datasets
from benchmarks.reproduce import runs
from benchmarks.reproduce.data import Data
from benchmarks.reproduce.markdown import Claim, Picture, Section, claim_of_each, table
from benchmarks.reproduce.published import HARIRI, IMPORTANCES, LINKEDIN, TABLE_3
from benchmarks.reproduce.table3 import TOLERANCE

_BLOB_ROWS, _RADIUS = 2000, 4


def section(data: Data) -> Section:
    lines, matches, has_higher_auc, has_fewer_alarms = [], {}, [], []
    for name in (*TABLE_3, "creditcard"):
        (auc, _, alarms), (extended_auc, _, extended_alarms) = (
            runs.whole_set_means(data, name, level) for level in (0, "full")
        )
        has_higher_auc.append(extended_auc > auc)
        has_fewer_alarms.append(extended_alarms < alarms)
        reference = ""
        if name in TABLE_3:
            difference = extended_auc - TABLE_3[name].extended
            matches[f"{name} (ours {difference:+.2f})"] = abs(difference) <= TOLERANCE
            reference = f"{TABLE_3[name].extended:.3f}"
        lines.append(
            [
                data.title(name),
                f"{auc:.3f}",
                f"{extended_auc:.3f}",
                reference,
                f"{alarms:,.0f}",
                f"{extended_alarms:,.0f}",
            ]
        )
    blob = datasets.gaussian(_BLOB_ROWS, 2)
    original, extended = (_unevenness(blob, level) for level in (0, "full"))
    header = ["set", "AUC, original", "AUC, extended", "AUC, reference code"]
    return Section(
        "The extended forest",
        [
            f"""{HARIRI}, show that cuts along the axes leave artefacts in the scores, and that random hyperplanes
            remove them. Around a synthetic Gaussian blob of {_BLOB_ROWS:,} rows, all points {_RADIUS} standard
            deviations from the centre should score alike. Their scores have a standard deviation of {original:.4f} with
            our original forest and {extended:.4f} with our extended one.""",
            Picture(
                "score-maps", "Both forests' scores around a synthetic blob", oddrow.plot.score_maps(blob)[0].figure
            ),
            f"""{IMPORTANCES} proposes the extended forest as a remedy for false positives. The table counts them at a
            TPR of {runs.USUAL_TPR}, with 100 trees of 256 rows at the full extension level. All our figures in this
            section are means over {runs.AUC_SEEDS} seeds.""",
            table([*header, "false positives, original", "false positives, extended"], lines),
            f"""The reference code is the authors' `eif` package, as measured by {LINKEDIN}. It draws hyperplanes in
            the columns' own units. oddrow
            [first puts them on one scale](../../docs/isolation-forest.md#rules-for-awkward-data),
            so the two can differ where the units do.""",
        ],
        [
            Claim(
                "The extended forest evens out the scores around a blob",
                extended < original,
                f"{extended / original:.0%} of the original's standard deviation (synthetic)",
            ),
            _on_most_sets("It has a higher AUC than the original on most sets", has_higher_auc),
            _on_most_sets("It has fewer false positives on most sets", has_fewer_alarms),
            claim_of_each(f"Its AUC is within {TOLERANCE} of the reference code's", matches, "sets"),
        ],
    )


def _unevenness(blob: np.ndarray, extension_level: int | str) -> float:
    angles = np.radians(range(360))
    circle = _RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])
    forests = (
        oddrow.IsolationForest(extension_level=extension_level, random_state=seed) for seed in range(runs.AUC_SEEDS)
    )
    return float(np.mean([forest.fit(blob).anomaly_score(circle).std() for forest in forests]))


def _on_most_sets(text: str, holds: list[bool]) -> Claim:
    return Claim(text, sum(holds) > len(holds) / 2, f"{sum(holds)} of {len(holds)} sets")
