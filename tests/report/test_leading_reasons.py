from oddrow.reasons.record import Cell, Reason
from oddrow.report.leading_reasons import typical


def amount(value, shop):
    return Reason("out_of_range", (Cell("amount", value, f"{value:,.2f}"),), (Cell("shop", shop, shop),))


def test_the_example_is_the_middle_one_of_the_commonest_group():
    ranked = [
        amount(9e6, "a"),
        amount(900.0, "books"),
        amount(800.0, "books"),
        amount(700.0, "books"),
        amount(9.0, "b"),
    ]
    assert typical([amount(1e7, "c"), amount(9.5e6, "d"), *ranked]) == ranked[2]
