"""What the default encoder costs in time and memory, on one core. It must have been downloaded.

python -m benchmarks.encoder page [--events 20000] [--in-order] [--key none]
python -m benchmarks.encoder long-file [--events 1000000] [--program NAME]
"""

import os
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import orjson
import typer

from benchmarks.cluster import cpu_seconds
from benchmarks.file_speed import JOBS, never_repeating, quality, race, write_job
from epical.features.build import AUTO_VARIABLE, DEFAULT_ENCODER
from tests.support.commands import eventually, write_program
from tests.support.labelling import Client, PageService

COUNTING = """
import atexit, itertools, os, pathlib, re, sys
os.environ[{variable!r}] = {model!r}
calls = itertools.count()
if {model!r} != "none":
    from epical.features.embeddings import SentenceEncoder
    def encode(encoder, content, encode=SentenceEncoder.encode):
        next(calls)
        return encode(encoder, content)
    SentenceEncoder.encode = encode
@atexit.register
def tell():
    peak = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]
    print(next(calls), peak, file=sys.stderr)
"""

THINKING_SECONDS = 0.2

app = typer.Typer()


@app.command()
def page(events: int = 20_000, in_order: bool = False, answers: int = 150, key: str = "auto") -> None:
    """A script answers on the page of `epical label`. It runs on another core, if there is one."""
    rows = list(islice(never_repeating("clinc10"), events))
    truth, cores = {row["text"]: row["truth"] for row in rows}, sorted(os.sched_getaffinity(0))
    os.environ["EPICAL_INPUT__EMBEDDINGS"] = key
    with TemporaryDirectory() as folder:
        (file := Path(folder, "events.jsonl")).write_bytes(b"\n".join(map(orjson.dumps, rows)))
        service = PageService(
            Path(folder), labels=sorted(set(truth.values())), web="requests_per_second = 1000"
        )
        api, started = service.hire("script"), time.perf_counter()
        os.sched_setaffinity(0, cores[-1:])
        service.start("label", str(file), *["--in-order"] * in_order)
        os.sched_setaffinity(0, cores[:1])
        try:
            eventually(lambda: api.post("oracles/human/lease", json={"count": 1}).json().get("items"))
            busy = cpu_seconds(service.process.pid)
            print(f"First question: {time.perf_counter() - started:.1f} s, processor {busy:.1f} s")
            waits = [answer_one(api, truth) for _ in range(answers)]
        finally:
            service.kill()
    print("| Milliseconds | Median | 95% | Longest |")
    for name, seconds in zip(("Next item", "Answer confirmed", "Overview"), np.transpose(waits), strict=True):
        print(f"| {name} |", *(f"{1000 * each:.0f} |" for each in np.quantile(seconds, [0.5, 0.95, 1])))


def answer_one(api: Client, truth: dict[str, str]) -> list[float]:
    time.sleep(THINKING_SECONDS)
    times = [time.perf_counter()]
    (item,) = eventually(api.lease)
    times.append(time.perf_counter())
    api.answer(item, truth[item["fields"]["text"]])
    times.append(time.perf_counter())
    api.call("overview")
    return list(np.diff([*times, time.perf_counter()]))


@app.command()
def long_file(events: int = 1_000_000, job: str = "text", program: list[str] | None = None) -> None:
    """The programs are `stream` and `pool`."""
    print("| Program | Encoder | Asked | Error | Encoded | Peak MB | Events a second | Over `none` |")
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        plain, truth = write_job(JOBS[job]._replace(peers=()), events, folder)
        for name, (_, *words) in zip(("stream", "pool"), plain.values(), strict=True):
            if program and name not in program:
                continue
            commands = {}
            for key, model in ("none", "none"), ("auto", DEFAULT_ENCODER):
                prelude = COUNTING.format(variable=AUTO_VARIABLE, model=model)
                commands[key] = [write_program(folder / f"epical-{key}", prelude), *words]
            seconds = race(commands, folder)
            for key in commands:
                encoded, peak = map(int, (folder / f"{key}.log").read_text().splitlines()[-1].split())
                cost = f"{encoded:,} | {peak * 1024 / 1e6:.0f} | {len(truth) / seconds[key]:,.0f}"
                figures = f"{quality(folder / key, truth)} | {cost} | {seconds['none'] / seconds[key]:.2f}"
                print(f"| {name} | {key} | {figures} |", flush=True)


if __name__ == "__main__":
    app()
