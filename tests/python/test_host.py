"""The package leaves its host's settings as they were."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import epical
from tests.python.test_label import FEW, KEYWORDS, truth
from tests.support.fake_llm import FakeLlm
from tests.support.formats import tickets_in_two

PROGRAM = """
import csv, gc, json, locale, logging, os, random, signal, sys, warnings
# What these do when they are first imported is their own affair.
import httpx, numpy, scipy.linalg, scipy.sparse, scipy.special, threadpoolctl

def settings():
    return {
        "switch interval": sys.getswitchinterval(),
        "recursion": sys.getrecursionlimit(),
        "hooks": (sys.excepthook, sys.stdout, sys.stderr),
        "csv": csv.field_size_limit(),
        "logging": (logging.root.level, list(logging.root.handlers), logging.root.manager.disable),
        "gc": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "signals": [signal.getsignal(each) for each in signal.valid_signals()],
        "blas": threadpoolctl.ThreadpoolController().select(user_api="blas").info(),
        "environment": dict(os.environ),
        "locale": locale.setlocale(locale.LC_ALL),
        "random": (random.getstate(), repr(numpy.random.get_state())),
        "numpy": (numpy.geterr(), numpy.get_printoptions()),
        "warnings": list(warnings.filters),
    }

sys.setswitchinterval(0.0123)
threadpoolctl.threadpool_limits(2, "blas")
before, rows = settings(), json.load(sys.stdin)
import epical
epical.label(rows, task=sys.argv[1]).predict(rows)
try:
    epical.label(rows, labels=["a", "b"], oracle=lambda row: 1 / 0)
except ZeroDivisionError:
    print([name for name, value in settings().items() if value != before[name]])
"""


def test_importing_labelling_and_failing_change_no_setting(tmp_path):
    """An oracle with a thread of its own makes the model fit in the background."""
    with FakeLlm() as server:
        (task := tmp_path / "task.toml").write_text(f"""
            name = "money"
            labels = ["money", "other"]
            input.text = ["text"]
            oracles = [{{kind = "llm", base_url = "{server.url}", model = "any", fields = ["truth"]}}]
        """)
        rows = json.dumps(tickets_in_two(80))
        changed = subprocess.check_output([sys.executable, "-c", PROGRAM, task], input=rows, text=True)
    assert changed.strip() == "[]"


def test_calls_that_overlap_restore_the_switch_interval_after_the_last():
    first_is_in, second_is_in, before = threading.Event(), threading.Event(), sys.getswitchinterval()

    def first(row):
        sys.setswitchinterval(before / 2)
        first_is_in.set()
        assert second_is_in.wait(60)
        return truth(row)

    def second(row):
        second_is_in.set()
        earlier.result(60)
        return truth(row)

    with ThreadPoolExecutor() as pool:
        earlier = pool.submit(epical.label, FEW, **KEYWORDS, oracle=first)
        assert first_is_in.wait(60)
        epical.label(FEW, **KEYWORDS, oracle=second)
    assert sys.getswitchinterval() == before
