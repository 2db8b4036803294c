"""Many labels, tags and several questions by keyboard, at both sizes."""

import pytest
from playwright.sync_api import expect

from tests.support.browsing import check_accessible, tab_to, use
from tests.support.commands import eventually
from tests.support.labelling import PageService

pytestmark = pytest.mark.browser

NAMED = ["insurance", "insurance_change", "weather", "taxes", "music", "international_transfer_fees"]
TREE = [f"shop/aisle{aisle}/shelf{shelf}" for aisle in range(31) for shelf in range(32)]
MANY = [*NAMED, "billing/refund", "billing/late_fee", *TREE]
QUESTIONS = f"""
[[questions]]
name = "topics"
question = "What is it about?"
labels = {[*NAMED, *(f"topic {number}" for number in range(9))]}
multiple = true

[[questions]]
name = "2"
question = "Is it urgent?"
labels = ["yes", "no"]
"""

# The lines that each run of letters takes up.
LINES_OF_WORDS = """button => [...button.querySelector("bdi").childNodes].flatMap(node => {
    if (!node.length) return [];
    const range = new Range();
    range.selectNodeContents(node);
    return range.getClientRects().length;
})"""


def serving(tmp_path_factory, **settings):
    folder = tmp_path_factory.mktemp("picker")
    with PageService(folder, web="requests_per_second = 1000", **settings) as running:
        running.ask(*(f"the weather on day{number}" for number in range(30)))
        yield running


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    yield from serving(tmp_path_factory, labels=MANY, tables='[descriptions]\ntaxes = "What the state takes"')


@pytest.fixture(scope="module")
def questions(tmp_path_factory):
    yield from serving(tmp_path_factory, labels=None, tables=QUESTIONS)


def sit_down(service, visit, size):
    labeller = service.hire(f"at {size['viewport']['width']}")
    page = visit(labeller.link, **size)
    expect(page.locator(".stage .passage")).to_be_visible()
    return page, lambda: [each["label"] for each in labeller.call("oracles/human/answers")][::-1]


def keys(page, *presses):
    for each in presses:
        page.keyboard.press(each)


def test_a_thousand_labels_have_a_shortlist_a_search_and_a_tree(many, visit, size):
    page, given = sit_down(many, visit, size)
    shortlist = page.locator(".front bdi").all_inner_texts()
    assert (len(MANY), len(shortlist), shortlist) == (1000, 5, sorted(shortlist))
    assert page.locator(".front .choice[aria-pressed]").count() == 0
    expect(page.get_by_role("button", name="I don't know")).to_be_in_viewport(ratio=1)
    assert page.get_by_role("button", name=NAMED[-1]).last.evaluate(LINES_OF_WORDS) == [1, 1, 1]
    check_accessible(page)
    keys(page, str(shortlist.index("weather") + 1))

    page.keyboard.type("insurance")
    expect(page.locator(".matches bdi")).to_have_text(NAMED[:2])
    check_accessible(page)
    keys(page, "ArrowDown", "Enter")
    for words in ("late fee", "state takes", "aisle7 shelf21"):
        page.keyboard.type(f"{words}\n")
    page.keyboard.type("no such thing\n")
    expect(page.locator(".matches")).to_have_text("No label matches.")
    keys(page, "Escape", "?", "<", "?", ">")

    keys(page, "/", "ArrowDown", *["ArrowRight"] * len(NAMED), "Enter", "ArrowRight")
    expect(page.locator(".all :is(summary, details bdi):focus, .all :focus bdi")).to_have_text("refund")
    check_accessible(page)
    keys(page, "Enter")
    expect(page.locator(".saving")).to_have_text("7 saved")
    assert given() == [
        *("weather", "insurance_change", "billing/late_fee", "taxes", "shop/aisle7/shelf21"),
        *(None, "billing/refund"),
    ]


def test_tags_and_questions_are_answered_in_one_reading(questions, visit, size):
    page, given = sit_down(questions, visit, size)
    tab_to(page.get_by_role("link", name="Label", exact=True))
    shortlist = page.locator(".front bdi").all_inner_texts()  # It changes as the model learns.
    offered = max(set(shortlist) - {"topic 7", "music"})
    key = str(shortlist.index(offered) + 1)
    page.keyboard.type(f"{key}topic 7\nmusic\nmusic\n")
    expect(page.locator(".end")).to_contain_text("; ".join(sorted(["topic 7", offered])))
    check_accessible(page)
    keys(page, "Enter")
    expect(page.locator(".picker h2")).to_have_text("Is it urgent?")
    keys(page, "Enter", "Backspace", key, "Enter", "1")
    keys(page, "Enter")
    page.evaluate("document.body.style.paddingBottom = '2000px'; scrollTo(0, 2000)")
    keys(page, "2")
    expect(page.locator(".stage .passage")).to_be_in_viewport()
    expect(page.locator(".saving")).to_have_text("2 saved")
    expect(page.locator(".recent .tag")).to_contain_text(["topics: no tags", "topics: topic 7"])
    assert given() == [{"topics": ["topic 7"], "2": "yes"}, {"topics": [], "2": "no"}]

    use(page, "button", "See all, or change one")
    use(page, "button", "Change…")
    page.keyboard.type("taxes\n\n")
    check_accessible(page)
    keys(page, "Enter")
    changed = {"topics": ["taxes"], "2": "no"}
    eventually(lambda: changed in given())
    assert changed in [record["label"] for record in questions.current().values()]


@pytest.mark.parametrize(
    ("label", "cause"),
    [
        ("yes", "an object with the keys topics, 2"),
        ({"topics": []}, "an object with the keys topics, 2"),
        ({"topics": "music", "2": "no"}, "The question topics takes a list of tags"),
        ({"topics": [], "2": ["no"]}, "The question 2 takes one label"),
        ({"topics": ["no"], "2": "no"}, "'no' is not one of the task's labels"),
    ],
)
def test_a_label_of_the_wrong_shape_is_refused_with_the_cause(questions, label, cause):
    labeller = questions.hire("script")
    (item,) = labeller.lease()
    refused = labeller.post("oracles/human/answer", json={"item_id": item["id"], "label": label})
    assert (refused.status_code, cause in refused.json()["detail"]) == (422, True)


def test_the_shortlist_tells_nothing_of_a_field_that_its_labeller_may_not_see(start):
    service = start(labels=MANY[:20], oracle='fields = ["subject"]')
    hidden = "the weather", "my taxes and insurance", "music"
    service.send({"id": text, "text": text, "subject": "a refund"} for text in hidden)
    service.send([{"id": "blank", "text": "nothing to show"}])
    labeller = service.hire("first")
    items = eventually(lambda: len(held := labeller.lease(4)) == 4 and held)
    (shortlist,) = {tuple(*each["shortlist"]) for each in items if each["fields"]}
    assert "billing/refund" in shortlist
