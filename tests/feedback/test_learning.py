import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score

import oddrow
from oddrow.errors import OddrowError
from oddrow.feedback.learning import Candidates
from oddrow.pipeline.scanning import scan_table
from oddrow.tables.read.opening import read_table
from tests.feedback.ledger import ledger, scheme, with_amount

pytestmark = pytest.mark.filterwarnings("ignore::oddrow.DriftWarning")
ROWS, FRESH = ledger(), ledger(4000, seed=1)
VERDICTS = scheme(ROWS)
FORMAT_1 = Path(__file__).parents[1] / "detector" / "storage" / "format_1"


@pytest.fixture(scope="module")
def detector():
    return oddrow.Detector().fit(ROWS)


@pytest.fixture(scope="module")
def taught(detector):
    return detector.learn(ROWS[:300], VERDICTS[:300])


def test_verdicts_reveal_a_pattern_that_is_not_odd(detector, taught):
    assert average_precision_score(scheme(FRESH), detector.anomaly_score(FRESH)) < 0.15
    assert average_precision_score(scheme(FRESH), taught.anomaly_score(FRESH)) > 0.75
    assert detector.fitted_.n_verdicts == 0


def test_neither_order_nor_rounds_matter(detector, taught):
    order = np.random.default_rng(0).permutation(300)
    for rows in np.array_split(order, 3):
        detector = detector.learn(ROWS[rows], VERDICTS[rows])
    assert np.array_equal(detector.anomaly_score(FRESH), taught.anomaly_score(FRESH))


def test_a_later_verdict_replaces_the_earlier(detector, taught):
    corrected = detector.learn(ROWS[:40], 1 - VERDICTS[:40]).learn(ROWS[:300], VERDICTS[:300])
    assert np.array_equal(corrected.anomaly_score(FRESH), taught.anomaly_score(FRESH))


def test_verdicts_may_be_words_in_a_column_with_gaps(detector, taught):
    words = [("fine", "Confirmed")[one] for one in VERDICTS[:300]] + ["unsure", None] * 600
    other = detector.learn(ROWS.with_columns(outcome=pl.Series(words)), "outcome")
    assert np.array_equal(other.anomaly_score(FRESH), taught.anomaly_score(FRESH))


@pytest.mark.parametrize(("column", "party"), [("vendor", "Vendor Ba"), ("vendor", "Newco"), ("card_id", "C0007")])
def test_one_confirmed_row_raises_the_ordinary_rows_of_its_party(detector, column, party):
    theirs = FRESH[:40].with_columns(pl.lit(party).alias(column))
    better = detector.learn(with_amount(theirs[:1], 5000), [1])
    others = FRESH[40:400].with_columns(pl.lit("Other newcomer").alias(column)) if party == "Newco" else FRESH[40:]
    assert np.mean(better.anomaly_score(theirs)[:, None] > better.anomaly_score(others)) > 0.8


def test_clearing_quiets_a_pattern_but_not_ten_times_it_nor_anything_new(detector):
    rent = with_amount(ROWS[:1], 3000)
    later = [with_amount(rent, 3100), with_amount(rent, 30_000), ROWS[1:2].with_columns(miles=pl.lit(1e5))]
    assert detector.scan(pl.concat(later))["is_anomaly"].all()
    better = detector.learn(rent, [0])
    result = better.scan(pl.concat([*later, FRESH]))
    assert result["is_anomaly"][:3].to_list() == [False, True, True]
    assert result["anomaly_score"][1:3].min() > result["anomaly_score"][3:].quantile(0.999)
    (*_, reason), *_ = better.reasons(later[0])
    assert (reason["facts"]["verdict"], reason["facts"]["rows"]) == ("cleared", 1)


def test_a_gross_anomaly_outranks_the_confirmed_pattern(taught):
    assert taught.anomaly_score(with_amount(ROWS[1:2], 1e7))[0] > np.quantile(taught.anomaly_score(FRESH), 0.99)


def test_the_reason_names_what_the_row_shares_with_confirmed_rows(taught):
    flagged = taught.scan(FRESH.filter(scheme(FRESH) == 1)).filter("is_anomaly")
    assert flagged["reason"].str.contains(r"^like \d+ confirmed rows? in .*(miles|channel)").mean() > 0.9
    assert flagged["top_column"].is_in(["miles", "channel"]).mean() > 0.9


def test_contributions_add_up_to_the_score(taught):
    assert np.allclose(taught.explain(FRESH[:200]).sum_horizontal(), taught.anomaly_score(FRESH[:200]))


def test_p_values_and_the_rate_hold_on_new_rows():
    better = oddrow.Detector(rate=0.02).fit(ledger(6000, seed=2)).learn(ROWS[:300], VERDICTS[:300])
    result = better.scan(FRESH)
    assert result["is_anomaly"].mean() == pytest.approx(0.02, rel=0.35)
    for level in 0.01, 0.1, 0.5:
        assert (result["anomaly_p"] <= level).mean() == pytest.approx(level, abs=3.5 * (level / 2400) ** 0.5)


def test_it_is_saved_without_text_and_learns_on_after_loading(detector, tmp_path):
    newcomer = ROWS[:1].with_columns(vendor=pl.lit("Newco"))
    detector.save(tmp_path / "untaught.oddrow")
    oddrow.load(tmp_path / "untaught.oddrow").learn(newcomer, [1]).save(path := tmp_path / "taught.oddrow")
    loaded = oddrow.load(path).learn(ROWS[:300], VERDICTS[:300])
    assert loaded.scan(FRESH).equals(detector.learn(newcomer, [1]).learn(ROWS[:300], VERDICTS[:300]).scan(FRESH))
    with zipfile.ZipFile(path) as archive:
        content = b"".join(
            archive.read(name) for name in archive.namelist() if "background" in name or "lessons" in name
        )
    assert not any(word in path.read_bytes().lower() for word in (b"newco", b"vendor ba", b"c0007", b"phone"))
    assert content and not any(
        amount.tobytes() in content for amount in ROWS.filter(pl.col("amount") % 1 > 0)["amount"].to_numpy()[:20]
    )


def test_a_record_scores_as_it_does_in_a_table(taught):
    rows = FRESH[np.argsort(-taught.anomaly_score(FRESH))[::200]]
    expected = taught.scan(rows).drop(rows.columns).to_dicts()
    assert [taught.scan_record(record) for record in rows.to_dicts()] == expected


def test_candidates_rank_again_as_the_taught_detector_would(detector, taught):
    candidates = Candidates.of(detector.fitted_, read_table(ROWS))
    assert np.array_equal(candidates.scores(detector.fitted_), detector.anomaly_score(ROWS))
    of_scan = Candidates.of_scan(scan_table(detector.fitted_, read_table(ROWS)))
    assert np.array_equal(of_scan.values, candidates.values, equal_nan=True)
    assert np.array_equal(of_scan.scores(taught.fitted_), taught.anomaly_score(ROWS))
    assert np.array_equal(
        candidates.scores(candidates.learn(np.arange(300), VERDICTS[:300])), taught.anomaly_score(ROWS)
    )


def test_it_learns_from_history_where_that_is_given(caplog):
    detector, rows = oddrow.Detector(entity="card_id", time="when").fit(ROWS), ROWS.sort("when")
    soon = rows.select((pl.col("when").diff().over("card_id").dt.total_hours() < 6).fill_null(False)).to_series()
    better = detector.learn(rows[500:1000], soon[500:1000], history=rows[:500])
    assert average_precision_score(soon[1000:], better.anomaly_score(rows)[1000:]) > 0.8
    assert "--history" not in caplog.text
    detector.learn(rows[500:600], soon[500:600])
    assert "--history" in caplog.text


def test_it_learns_from_a_broken_rule(detector):
    def cheated(rows, factor):
        return rows.with_columns((pl.col("tax") * factor).round(2))

    better = detector.learn(pl.concat([cheated(ROWS[:10], 0.9), cheated(ROWS[10:20], 1.1)]), [1] * 10 + [0] * 10)
    under, over = (better.anomaly_score(cheated(FRESH[:200], factor)) for factor in (0.9, 1.1))
    assert np.mean(under[:, None] > over) > 0.95


@pytest.mark.parametrize("method", ["forest", "lof", "dbscan"])
def test_any_method_can_be_taught(method):
    better = oddrow.Detector(method).fit(ROWS).learn(ROWS[:300], VERDICTS[:300])
    assert average_precision_score(scheme(FRESH), better.scan(FRESH)["anomaly_score"]) > 0.7


def test_many_labels_of_which_each_tree_sees_a_part():
    rows = np.random.default_rng(0).normal(size=(12_000, 3))
    labels = (rows[:, 0] + rows[:, 1] > 0.5) & (rows[:, 2] < 1)
    better = oddrow.Detector().fit(rows[:1000]).learn(rows[:10_000], labels[:10_000])
    assert average_precision_score(labels[10_000:], better.anomaly_score(rows[10_000:])) > 0.98


def test_a_model_of_format_1_learns_from_a_whole_table():
    old, rows = oddrow.load(FORMAT_1 / "auto.oddrow"), pl.read_csv(FORMAT_1 / "rows.csv", infer_schema=False)
    with pytest.raises(OddrowError, match="fit it again"):
        old.learn(rows[:1], [1])
    lowest = int(np.argmin(old.anomaly_score(rows)))
    verdicts = [1 if row == lowest else None for row in range(10 * len(rows))]
    assert old.learn(pl.concat([rows] * 10), verdicts).anomaly_score(rows).argsort().argsort()[lowest] > len(rows) / 2


@pytest.mark.parametrize(
    ("verdicts", "message"),
    [
        ([1], "got 1 verdict for 2 rows"),
        ([1, -1], r"verdicts\[1\]: '-1' is not a verdict"),
        ([None, float("nan")], "has no verdict yet"),
        ("outcome", "has no column 'outcome'"),
    ],
)
def test_mistaken_verdicts_are_named(detector, verdicts, message):
    with pytest.raises(OddrowError, match=message):
        detector.learn(ROWS[:2], verdicts)


def test_a_column_that_the_model_sees_cannot_hold_the_verdicts():
    rows = ROWS.with_columns(bad=VERDICTS)
    with pytest.raises(OddrowError, match="scores rows by their column 'bad'"):
        oddrow.Detector().fit(rows).learn(rows, "bad")
    words = ROWS.with_columns(kind=np.where(VERDICTS, "attack", "benign"))
    assert (
        oddrow.Detector(label="kind", positive="attack").fit(words).learn(words[:50], "kind").fitted_.n_verdicts == 50
    )


def test_several_cleared_rows_show_what_their_pattern_does_not_depend_on(detector):
    rents = with_amount(FRESH[:112], 3000).with_columns(vendor=pl.lit("Vendor Ba"))
    better = detector.learn(rents[:12], [0] * 12)
    assert better.scan(rents[12:])["is_anomaly"].mean() < 0.15
    assert better.scan(rents[12:].with_columns(vendor=pl.lit("Vendor Ca")))["is_anomaly"].mean() > 0.85
    assert better.scan(with_amount(rents[12:], 30_000))["is_anomaly"].all()


def test_one_vendors_large_bill_does_not_excuse_anothers(detector):
    small, large = with_amount(ROWS[:1], 2000), with_amount(ROWS[:1], 20_000).with_columns(vendor=pl.lit("Vendor Ca"))
    assert detector.learn(pl.concat([small, large]), [0, 0]).scan(with_amount(small, 20_000))["is_anomaly"].all()


def test_a_cluster_that_is_odd_in_one_of_many_numbers_can_be_cleared():
    rows, cluster = np.split(np.random.default_rng(0).normal(size=(2120, 10)), [2000])
    cluster[:, 3] += 15
    better = oddrow.Detector().fit(rows).learn(cluster[:20], [0] * 20)
    assert better.scan(cluster[20:])["is_anomaly"].mean() < 0.15


def test_a_confirmed_row_raises_its_entity_even_after_saving(tmp_path):
    detector = oddrow.Detector(entity="card_id", time="when").fit(ROWS)
    is_theirs = (FRESH["card_id"] == ROWS["card_id"][0]).to_numpy()
    detector.learn(with_amount(ROWS[:1], 5000), [1]).save(tmp_path / "taught.oddrow")
    scores = oddrow.load(tmp_path / "taught.oddrow").anomaly_score(FRESH)
    assert np.mean(scores[is_theirs, None] > scores[~is_theirs]) > 0.8


def test_many_parties_with_a_bad_record_are_learned_at_once():
    random = np.random.default_rng(0)
    shops = random.integers(600, size=8000)
    rows = pl.DataFrame({"shop": [f"shop {one}" for one in shops], "amount": random.lognormal(3, 1, 8000).round(2)})
    better = oddrow.Detector().fit(rows[:4000]).learn(rows[:4000], shops[:4000] % 4 == 0)
    assert average_precision_score(shops[4000:] % 4 == 0, better.anomaly_score(rows[4000:])) > 0.97


def test_cross_validation_tells_real_verdicts_from_random_ones(detector, taught):
    real = taught.validate_verdicts()
    assert (real.outcome, real.confirmed, real.fine) == ("helped", VERDICTS[:300].sum(), 300 - VERDICTS[:300].sum())
    assert real.average_precision[0] < 0.2 and real.average_precision[1] > 0.7
    noise = detector.learn(ROWS[:300], np.random.default_rng(0).random(300) < 0.2).validate_verdicts()
    assert noise.outcome != "helped" and noise.average_precision[1] < 0.3
    assert detector.learn(ROWS[:1], [1]).validate_verdicts().outcome == "unclear"
    with pytest.raises(OddrowError, match="no verdicts"):
        detector.validate_verdicts()


def test_clearing_the_oddest_training_rows_does_not_make_new_ones_look_rarer_than_they_are():
    rows, fresh = np.split(np.random.default_rng(0).standard_t(3, (22_000, 6)), [2000])
    detector = oddrow.Detector(top=60).fit(rows)
    better = detector.learn(rows[np.argsort(-detector.anomaly_score(rows))[:60]], [0] * 60)
    result = better.scan(fresh)
    assert (result["anomaly_p"] <= 0.005).mean() < 0.01
    assert not (result["is_anomaly"] & ~detector.scan(fresh)["is_anomaly"]).any()


def test_reviewed_rows_may_be_mostly_unreadable_since_those_are_flagged(detector):
    rows = ROWS[:20].with_columns(amount=pl.when(pl.int_range(20) < 12).then(np.inf).otherwise("amount"))
    assert detector.learn(rows, [0] * 20).fitted_.n_verdicts == 20
    with pytest.raises(OddrowError, match="not a number"):
        detector.scan(rows)
