import numpy as np
import pytest

from oddrow.tables.read.csv.splitting import _count_unquoted


@pytest.mark.parametrize("n_bytes", [0, 1, 63, 64, 65, 2**20 + 7])
@pytest.mark.parametrize("share_of_quotes", [0, 3e-6, 0.3])
def test_separators_outside_quotes_are_counted_as_a_naive_split_does(n_bytes, share_of_quotes):
    shares = [share_of_quotes, 0.2, 0.8 - share_of_quotes]
    data = np.random.default_rng(0).choice(np.frombuffer(b'",a', np.uint8), n_bytes, p=shares).tobytes()
    assert _count_unquoted(data, ",") == b"".join(data.split(b'"')[::2]).count(b",")
