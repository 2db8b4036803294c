import pytest

from oracle_adapters.spelling import LabelSpellings, is_blank

LABEL_STUDIO = [{"id": 3, "result": [{"type": "choices", "value": {"choices": ["money"]}}]}]


@pytest.mark.parametrize(
    ("labels", "values"),
    [
        (["1", "0"], [1, 1.0, "1.0", "1,0", "1.000", " 1", "01", "1.0e+00", True, "TRUE", "yes", [1], "[1]"]),
        (["false", "true"], [False, "False", "FALSE", 0, "0.0", "no", "f"]),
        (["yes", "no", "maybe"], [True, "TRUE", "Yes"]),
        (["007", "8"], [7, "7.0", '="007"', "'007"]),
        (["-1", "1"], [-1.0, "\N{MINUS SIGN}1", "'-1"]),
        (["1000", "2"], ["1,000", "1.000", 1e3]),
        (
            ["money", "other"],
            ["Money ", "MONEY", "\ufeffmoney\xa0", "\uff4doney", '"money"', "__label__money"],
        ),
        (["money", "other"], [["money"], "['money']", '["money"]', '{"choices": ["Money"]}', LABEL_STUDIO]),
        (["caf\xe9", "cafe"], ["cafe\u0301", "CAF\xc9"]),
        (["not_spam", "spam"], ["Not spam.", "not-spam", "not  spam"]),
        (["=sum", "sum"], ["'=sum"]),
        (["US", "us"], ["US", "US ", ["US"]]),
        (["[1]", "1"], ["[1]"]),
        (["1.0", "1"], ["1.0"]),
    ],
)
def test_spellings_of_the_first_label(labels, values):
    spellings = LabelSpellings(labels)
    assert [spellings.find(value) for value in values] == [labels[0]] * len(values)


@pytest.mark.parametrize(
    ("labels", "values"),
    [
        (["US", "us"], ["Us"]),
        (["1", "01"], ["1.00"]),
        (["1", "1000"], ["1.000", "1,000"]),
        (["1", "2"], [True, "yes", 1.5, "-1"]),
        (["yes", "no", "neutral"], [1, "n"]),
        (["a-b", "a_b"], ["a b"]),
        (["A", "B"], ["A-", "A+", 0, 1]),
        (["1790123456789012345", "b"], ["1790123456789012346"]),
        (
            ["money", "other"],
            ["mony", ["money", "other"], "['money', 'other']", {"a": "money"}, None, "", []],
        ),
    ],
)
def test_a_value_that_could_mean_two_labels_or_none_is_not_guessed(labels, values):
    spellings = LabelSpellings(labels)
    assert [spellings.find(value) for value in values] == [None] * len(values)


def test_ways_to_write_that_there_is_no_label():
    assert all(map(is_blank, [None, " ", "NA", "nan", [], "[]", {"choices": []}]))
    assert not any(map(is_blank, [0, False, "money", ["a", "b"]]))
