import pytest
from typer.testing import CliRunner

from epical.cli.labellers import app
from epical.errors import UsageError
from epical.runtime.inbox import UnavailableError
from epical.task.web import WebSettings
from epical.web.access import MAX_SESSIONS_PER_WORKER, WORKER_SESSION_SECONDS, Access, Person
from epical.web.rates import RateLimiter
from tests.support.labelling import PageService


@pytest.fixture
def file(tmp_path):
    return tmp_path / "labellers.json"


@pytest.fixture
def labellers(tmp_path):
    task_file = PageService(tmp_path, web='public_url = "https://Labels.example.org:443/"').task_file

    def run(*arguments):
        return CliRunner().invoke(app, [*arguments, "--task", str(task_file)], catch_exceptions=False).stdout

    return run


def token_of(link):
    return link.strip().removeprefix("https://labels.example.org/#token=")


def test_adding_and_revoking_take_effect_at_once_and_no_token_is_stored(labellers, file):
    access = Access(file, ["human"])
    access.restore({})
    first, second = token_of(labellers("add", "first", "--decides")), token_of(labellers("add", "Second Ü"))
    assert access.identify(first) == Person("first", "decider", ("human",))
    assert first not in file.read_text("utf-8")
    assert labellers("list") == "Second Ü\tlabeller\t*\nfirst\tdecider\t*\n"
    labellers("revoke", "first")
    assert access.identify(first) is None
    assert access.identify(second).role == "labeller"


@pytest.mark.parametrize("name", ["टीम", "e\N{COMBINING ACUTE ACCENT}quipe"])
def test_a_name_may_have_combining_marks(labellers, file, name):
    token = token_of(labellers("add", name))
    assert Access(file, ["human"]).identify(token).name == name


def test_a_new_token_ends_the_old_one_and_keeps_the_rights(labellers, file):
    old, access = token_of(labellers("add", "first", "--decides")), Access(file, ["human"])
    assert access.restore({}) is None
    new = token_of(labellers("new-token", "first"))
    assert (access.identify(old), access.identify(new).role) == (None, "decider")


def test_no_token_is_called_wrong_before_the_state_is_read():
    with pytest.raises(UnavailableError):
        Access(None, ["human"]).identify("perhaps the owner's")


def test_the_owners_token_ends_for_good_once_someone_else_may_decide(labellers, file):
    access, state = Access(file, ["human"]), {}
    owner = access.restore(state)
    assert access.identify(owner).role == "decider"
    assert access.identify("") is None
    labellers("add", "second")
    assert access.identify(owner).role == "decider"
    labellers("add", "first", "--decides")
    assert access.identify(owner) is None
    labellers("revoke", "first")
    restarted = Access(file, ["human"])
    assert restarted.restore(state) not in (None, owner)
    assert restarted.identify(owner) is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["add", "first"], "already"),
        (["add", "a\x1b[2J"], "no name"),
        (["add", "½"], "no name"),
        (["add", "second", "--oracle", "nobody"], "'nobody'"),
        (["revoke", "second"], "'second'"),
        (["new-token", "second"], "'second'"),
    ],
)
def test_a_wrong_call_changes_nothing(labellers, arguments, cause):
    labellers("add", "first")
    with pytest.raises(UsageError, match=cause):
        labellers(*arguments)
    assert labellers("list") == "first\tlabeller\t*\n"
    labellers("revoke", "first")


@pytest.mark.parametrize("content", ["{", '{"version": 2}'])
def test_a_damaged_or_newer_file_lets_nobody_in(labellers, file, content):
    token = token_of(labellers("add", "first"))
    access = Access(file, ["human"])
    file.write_text(content)
    with pytest.raises(UsageError, match=r"labellers\.json"):
        access.identify(token)


def test_a_workers_token_outlasts_a_restart_for_a_limited_time_and_is_not_stored():
    now, state = 0, {}
    before, after = Access(None, ["human"], lambda: now), Access(None, ["human"], lambda: now)
    owner, token = before.restore(state), before.sign_in_worker("crowd", "worker 1")
    after.restore(state)
    assert after.identify(token) == Person("worker 1", "worker", ("crowd",))
    assert owner not in repr(state)
    assert token not in repr(state)
    now = WORKER_SESSION_SECONDS
    assert after.identify(token) is None


def test_joining_again_and_again_does_not_fill_the_state():
    now, state = 0, {}
    access = Access(None, ["human"], lambda: now)
    access.restore(state)
    size, other = len(state), access.sign_in_worker("crowd", "other")
    for _ in range(20):
        now += 1
        newest = access.sign_in_worker("crowd", "eager")
    assert len(state) == size + 1 + MAX_SESSIONS_PER_WORKER
    assert [access.identify(token).name for token in (other, newest)] == ["other", "eager"]
    now += WORKER_SESSION_SECONDS
    access.sign_in_worker("crowd", "other")
    assert len(state) == size + 1


def test_the_rate_allows_a_burst_and_then_recovers():
    now = 0
    limiter = RateLimiter(2, lambda: now)
    assert [limiter.wait_seconds("first") for _ in range(11)] == [0] * 10 + [0.5]
    now = 0.5
    assert [limiter.wait_seconds("first") for _ in range(2)] == [0, 0.5]


def test_the_page_is_on_loopback_by_default_and_a_public_url_has_no_path():
    assert WebSettings().url() == "http://127.0.0.1:8080"
    assert WebSettings(host="::").url() == "http://[::1]:8080"
    with pytest.raises(ValueError, match="no path"):
        WebSettings(public_url="https://example.org/labels")
