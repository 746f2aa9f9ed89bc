import pytest

from oddrow.review.marks import Standing
from oddrow.review.tally import progress, trend


@pytest.mark.parametrize(
    ("finds", "headline", "evidence"),
    [
        ("111", "Too early to tell", "it takes 7 more decisions"),
        ("0" * 12, "No finds yet", "in 12 decisions"),
        ("1" + "0" * 12, "Too early to tell", "0 in the last 10 decisions"),
        ("10" * 20, "Still finding", "10 in the last 20 decisions"),
        ("1" * 20 + "10000" * 4, "Finds are drying up", "4 in the last 20 decisions; 20 in the 20 before"),
        ("1" * 5 + "0" * 25, "Finds have dried up", "none in the last 25 decisions"),
    ],
)
def test_the_trend_in_words(finds, headline, evidence):
    assert trend([find == "1" for find in finds])[:2] == (headline, evidence)


def test_a_group_marked_at_once_is_no_dry_spell():
    verdicts = {item: "confirmed" if item < 12 else "fine" for item in range(100)}
    found = progress(Standing(verdicts=verdicts, actions={item: min(item, 12) for item in verdicts}))
    assert found.trend.headline == "Still finding" and found.counts == {"confirmed": 12, "fine": 88}
