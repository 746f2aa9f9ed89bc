"""How many trees it takes for outliers, and for their importances, to stop depending on the seed."""

import numpy as np
from matplotlib.figure import Figure

import oddrow
from benchmarks.reproduce import runs
from benchmarks.reproduce.data import CREDIT_CARD_COLUMNS, Data
from benchmarks.reproduce.markdown import Claim, Picture, Section, table
from benchmarks.reproduce.published import IMPORTANCES, TREES_FOR_COUNTS, TREES_FOR_OUTLIERS
from oddrow.forest.stability import SETTLED, Stability

SIZES = (10, 25, 50, 100, 250, 500, 1000)
SEEDS = 20
_TOP = 20
_METHODS = ("count", "weighted", "path", "expected")
_CONTRASTED = ("count", "expected")
_OTHER_SETS = ("shuttle", "mammography", "satellite", "ionosphere")
_TOP_ROWS = f"top {_TOP} rows in common"
_COUNT, _DEFAULT = (f"`{method}`, top outlier" for method in _CONTRASTED)
_COUNT_FIRST_COLUMN, _FIRST_COLUMN = (f"`{method}`, same first column, mean of top {_TOP}" for method in _CONTRASTED)


def section(data: Data) -> Section:
    title, rows = data.title("creditcard"), data.rows("creditcard")
    sets = {title: rows} | {name: data.paper_rows(name) for name in _OTHER_SETS}
    studies = {
        name: oddrow.stability_study(X, sizes=SIZES, seeds=SEEDS, top=_TOP, methods=_METHODS)
        for name, (X, _) in sets.items()
    }
    settles = {
        name: {measure: study.settles_at(by_size) for measure, by_size in _measures(study).items()}
        for name, study in studies.items()
    }
    ours, measures = settles[title], _measures(studies[title])
    first_column, at_claim = ours[_FIRST_COLUMN], SIZES.index(TREES_FOR_OUTLIERS)
    lines = [
        [measure, *(f"{value:z.2f}" for value in by_size), _trees(ours[measure])]
        for measure, by_size in measures.items()
    ]
    aucs = [
        np.mean([runs.run_forest(rows, seed, n_estimators=size).evaluation.roc_auc for seed in range(SEEDS)])
        for size in SIZES
    ]
    compared = (_TOP_ROWS, _COUNT, _DEFAULT)
    return Section(
        "How many trees",
        [
            f"""{IMPORTANCES} concludes from a picture that outliers settle at around {TREES_FOR_OUTLIERS} trees, while
            the top outlier's importances, counted along its short paths, need close to {TREES_FOR_COUNTS}. Its README
            names no data set and no measure, so we test the claim on our data with the
            [stability study](../../docs/explanations.md#the-stability-study). Each figure is the agreement between
            two seeds, as
            a mean over all pairs of {SEEDS}; for importances it is their correlation, unless the row says otherwise. A
            measure settles where it reaches {SETTLED} for good, and we accept a claim that is within a factor of two.
            `expected` is our default. Agreement shows that an explanation repeats;
            [planted causes](../../docs/explanations.md#how-often-the-cause-is-named) show whether it is right.""",
            table(
                [f"{title}, by trees", *(f"{size:,}" for size in SIZES), "settles at"],
                [*lines, ["mean AUC, for comparison", *(f"{auc:.3f}" for auc in aucs), ""]],
            ),
            Picture(
                "stability", f"The top outlier's importances in every forest, {title}", _draw(studies[title], title)
            ),
            "Where the same measures settle on other sets:",
            table(
                ["set", *compared], [[name, *(_trees(settles[name][key]) for key in compared)] for name in _OTHER_SETS]
            ),
        ],
        [
            Claim(
                f"Outliers settle near {TREES_FOR_OUTLIERS} trees",
                _is_near(ours[_TOP_ROWS], TREES_FOR_OUTLIERS),
                f"the top {_TOP} rows need {_trees(ours[_TOP_ROWS])} trees; the AUC at {TREES_FOR_OUTLIERS} is within "
                f"{abs(aucs[at_claim] - aucs[-1]):.3f} of that at {SIZES[-1]:,} ({title})",
            ),
            Claim(
                f"Counted importances need about {TREES_FOR_COUNTS} trees",
                _is_near(ours[_COUNT], TREES_FOR_COUNTS),
                f"they need {_trees(ours[_COUNT])} trees, and our default needs {_trees(ours[_DEFAULT])} "
                f"(by correlation; {title})",
            ),
            Claim(
                f"Our default's first column settles by {TREES_FOR_OUTLIERS} trees",
                first_column is not None and first_column <= TREES_FOR_OUTLIERS,
                f"two seeds name the same one {measures[_FIRST_COLUMN][at_claim]:.0%} of the time there, against "
                f"{measures[_COUNT_FIRST_COLUMN][at_claim]:.0%} for counts (top {_TOP} rows; {title})",
            ),
        ],
    )


def _measures(study: Stability) -> dict[str, np.ndarray]:
    measures = {"same first row": study.top_row_agreement, _TOP_ROWS: study.ranking_agreement}
    for method, agreement, same_column in zip(study.methods, study.agreement, study.top_column_agreement, strict=True):
        measures[f"`{method}`, top outlier"] = agreement[:, 0]
        if method in _CONTRASTED:
            measures[f"`{method}`, mean of top {_TOP}"] = agreement.mean(axis=1)
            measures[f"`{method}`, same first column, mean of top {_TOP}"] = same_column.mean(axis=1)
    return measures


def _trees(size: int | None) -> str:
    return f"over {SIZES[-1]:,}" if size is None else f"{size} or fewer" if size == SIZES[0] else f"{size:,}"


def _is_near(size: int | None, claimed: int) -> bool:
    return size is not None and claimed / 2 <= size <= claimed * 2


def _draw(study: Stability, title: str) -> Figure:
    figure = Figure((10.4, 7), layout="constrained")
    for method, ax in zip(_CONTRASTED, figure.subplots(2), strict=True):
        importances = study.importances[study.methods.index(method), :, :, 0]
        oddrow.plot.stability(
            importances, study.sizes, CREDIT_CARD_COLUMNS, title=f"{method}: top outlier, {title}", ax=ax
        )
    return figure
