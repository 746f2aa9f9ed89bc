from xml.etree import ElementTree

import numpy as np

import oddrow


def test_a_notebook_shows_the_columns_and_rules_as_text():
    net = np.random.default_rng(0).integers(1, 900, 300) * 5.0
    detector = oddrow.Detector(ignore="note").fit({"<b>net</b> & co": net, "gross": 1.2 * net, "note": net**2})
    page = ElementTree.fromstring(detector._repr_html_().replace(" open>", ">"))
    assert [row[0].text for row in page.iter("tr")] == ["<b>net</b> & co", "gross", "note"]
    assert [item.text for item in page.iter("li")] == detector.rules_ != []
    assert "Uses 2 of 3 columns" in "".join(page.itertext())


def test_an_unfitted_detector_is_left_to_its_plain_form():
    assert oddrow.Detector()._repr_html_() is None
