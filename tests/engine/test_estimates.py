"""What a pool says of its guesses, of the answers to come, and of what its size allows."""

from epical.cli.summary import best_case_in_words, summary
from epical.control.forecast import best_case
from epical.control.target import Target
from oracle_adapters import Answer
from tests.support.core import HUMAN, Driver, blurred, requests


def test_the_guesses_error_lies_in_its_interval_under_a_budget():
    def is_held(seed):
        driver = (
            Driver(pool=True, model="kernel", seed=seed, budget={"share": 0.1})
            .feed(blurred(3000, 0.5, seed=seed))
            .finish()
        )
        guessed, (low, high) = driver.having("provisional"), driver.status.pool.error_range
        assert f"({low:.1%} to {high:.1%})" in summary(driver.status, driver.task)
        assert high - low < 0.4
        return (
            low
            < sum(driver.current[each]["label"] != driver.truth[each] for each in guessed) / len(guessed)
            < high
        )

    assert sum(map(is_held, range(5))) >= 4


def test_the_forecast_has_a_range_from_the_first_round_and_is_zero_only_at_the_end():
    driver, looks = Driver(HUMAN, pool=True, learner={"target_error": 0.05}).feed(blurred(3000, 0.4)), []
    while queries := driver.finish().engine.open_queries():
        looks.append(driver.status)
        driver.step(*(Answer(query.id, driver.truth[query.event_id]) for query in queries[:10]))
    total, looks = driver.status.answers, looks[1:]
    assert all(
        look.pool.answers_range[0] <= look.answers_to_confirm <= look.pool.answers_range[1] for look in looks
    )
    held = [
        look.pool.answers_range[0] <= total - look.answers <= look.pool.answers_range[1] for look in looks
    ]
    assert sum(held) > 0.7 * len(held)


def test_the_forecast_counts_the_open_questions_of_a_file_that_is_asked_about_in_full():
    driver = Driver(HUMAN, pool=True).feed(blurred(200, 0.4)).finish()
    driver.step(*(Answer(each.id, driver.truth[each.event_id]) for each in driver.engine.open_queries()[:20]))
    status = driver.finish().status
    assert status.answers_to_confirm == status.pool.answers_range[1] == 180


def test_the_best_case_is_a_little_under_what_an_easy_file_takes():
    driver = Driver(HUMAN, pool=True).feed(requests(1500)).finish()
    best = driver.status.pool.best_case
    while driver.engine.open_queries():
        driver.answer_all().finish()
    assert 0.9 * best.answers < driver.status.answers < 2 * best.answers


def test_a_small_file_is_told_of_a_target_that_saves_more():
    small = best_case(300, Target(0.02, None))
    assert "all 300 rows will probably be asked about" in best_case_in_words(small)
    assert small.looser_target > 0.02
    assert small.looser_answers < 250
    assert best_case(50_000, Target(0.02, None)) is None
