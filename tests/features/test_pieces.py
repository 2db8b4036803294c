from random import Random

import pytest
from xxhash import xxh32_intdigest

from service.features.pieces import hash_strings


@pytest.mark.parametrize("count", [0, 3, 5000])
@pytest.mark.parametrize("alphabet", ["ab9 ", "aé退\N{GRINNING FACE}", "a\0"])
def test_hashes_are_those_of_the_library(count, alphabet):
    random = Random(0)
    strings = ["".join(random.choices(alphabet, k=random.randrange(20))) for _ in range(count)]
    assert hash_strings(strings).tolist() == [xxh32_intdigest(each.encode()) for each in strings]
