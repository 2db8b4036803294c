import os

import pytest

from epical.features.build import AUTO_VARIABLE
from tests.support.kafka import Broker, missing_programs
from tests.support.releases import check_out_first_release

# The encoder takes a hundred times as long as all else. A test of the default asks for `default_encoder`.
os.environ[AUTO_VARIABLE] = "none"

pytest.register_assert_rewrite("tests.support.periods", "tests.support.whole_state")

_SHARING = "transport/kafka/", "web/", "deploy/"
_LONGEST_FIRST = *_SHARING, "test_faults", "broker", "state", "benchmarks", "experiments", "cli", "engine"


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """One broker for the whole run. Give each test's task a name of its own."""
    if missing := missing_programs():
        pytest.skip(f"a real Kafka broker needs Java 17 and Maven; not found: {', '.join(missing)}")
    running = Broker(tmp_path_factory.mktemp("kafka")).start()
    yield running
    running.kill()


@pytest.fixture(scope="session")
def first_release(tmp_path_factory):
    return check_out_first_release(tmp_path_factory.mktemp("first_release"))


@pytest.fixture
def default_encoder(monkeypatch):
    """As for a user, here and in the commands that the test runs."""
    monkeypatch.delenv(AUTO_VARIABLE)


@pytest.fixture
def no_proofs(monkeypatch):
    """A stream's first period stays open, so that no proof draws among the labels that a test follows."""
    monkeypatch.setattr("epical.engine.period_calendar.Calendar.is_due", lambda *_: False)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Each file runs in one process, and so do those that share a broker, a browser or an image."""
    with_broker = {item.path for item in items if "broker" in item.fixturenames}

    def group(item):
        path = item.path.relative_to(config.rootpath / "tests").as_posix()
        shared = next((folder for folder in _SHARING if path.startswith(folder)), None)
        if shared == "web/" and item.path.name > "test_p":
            return "web/second half"  # as one group, they would end long after all others
        return shared or ("broker" if item.path in with_broker else path)

    def rank(item):
        return [not group(item).startswith(start) for start in _LONGEST_FIRST]

    items.sort(key=rank)
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))


def _fail_skip_in_ci(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skip_in_ci((yield))
