import pytest

from oddrow.text.cards import masked
from oddrow.text.escaping import quoted


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("4111111111111111", "****1111"),
        ("4111111111111112", "****1112"),
        ("card 5500-0000-0000-0004.", "card ****0004."),
        *((gap.join(["4111", "1111", "1111", "1111"]), "****1111") for gap in ("\xa0", "\u202f", "\u2013", " - ")),
        ("3782 822463 10005", "****0005"),
        ("4222222222222", "****2222"),
        ("PAN4111111111111111/4012888888881881", "PAN****1111/****1881"),
    ],
)
def test_a_card_number_keeps_its_last_four_digits(text, shown):
    assert masked(text) == shown
    assert quoted(text) == f"'{shown}'"


@pytest.mark.parametrize(
    "text", ["0.4111111111111111", "1705147200000000", "20240113120000", "4222222222223", "4" * 25]
)
def test_other_long_numbers_stay_whole(text):
    assert masked(text) == text
