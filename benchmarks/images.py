"""The answers that photos of clothes take, and the processor time of each way to label images.

python -m benchmarks.images answers [--seeds 10] [--first 0] [--program PATH]
python -m benchmarks.images speed [--sizes 100 --sizes 1000] [--ways command --ways python --ways kafka]
python -m benchmarks.images speed --sizes 100 --ways command --enlarged 25
"""

import csv
import json
import resource
import shutil
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import typer
from PIL import Image

from benchmarks.cluster import cluster, cpu_seconds
from benchmarks.data_sets import DATA
from epical.features.vector_file import FILE_NAME
from tests.support.commands import EPICAL, epical

TARGET = 0.05
ARCHIVE = (DATA / "clothes.zip").absolute()
VECTORS = Path(".cache", FILE_NAME).absolute()
PYTHON = f"""
import epical, pathlib
rows = [{{"photo": path}} for path in sorted(pathlib.Path("clothes").glob("*/*"))]
epical.label(
    rows, images=["photo"], labels=sorted({{row["photo"].parent.name for row in rows}}),
    oracle=lambda row: pathlib.Path(row["photo"]).parent.name, target_error={TARGET},
)
"""

app = typer.Typer()


@contextmanager
def clothes(program: str, count: int | None = None) -> Iterator[list[Path]]:
    """Meanwhile the current folder has the photos, and the task file that `init` writes for them."""
    with TemporaryDirectory() as folder, chdir(folder), ZipFile(ARCHIVE) as archive:
        names = archive.namelist()
        archive.extractall("clothes", Random(0).sample(names, count) if count else names)
        epical("init", "clothes", program=program)
        task = Path("task.toml")
        task.write_text(task.read_text().replace("target_error = 0.02", f"target_error = {TARGET}"))
        yield sorted(Path("clothes").glob("*/*"))


def seconds_of(*arguments: object, program: str = EPICAL) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    epical(*arguments, program=program)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def label(state: str, seed: int = 0, program: str = EPICAL) -> float:
    options = "--state", state, "--seed", seed, "--output", "labels.csv", "--report", "report.json"
    return seconds_of("label", "clothes", "--task", "task.toml", *options, program=program)


@app.command()
def answers(seeds: int = 10, first: int = 0, program: str = EPICAL) -> None:
    """The first run encodes the photos, and later ones start with its vectors."""
    VECTORS.parent.mkdir(exist_ok=True)
    with clothes(program):
        for seed in range(first, first + seeds):
            Path(str(seed)).mkdir()
            if VECTORS.exists():
                shutil.copy(VECTORS, str(seed))
            seconds, report = label(str(seed), seed, program), json.loads(Path("report.json").read_text())
            if not VECTORS.exists():
                shutil.copy(Path(str(seed), FILE_NAME), VECTORS)
            with Path("labels.csv").open(encoding="utf-8-sig") as file:
                rows = list(csv.DictReader(file))
            imputed = [row for row in rows if row["epical_source"] == "imputed"]
            wrong = sum(not row["id"].startswith(row["epical_label"] + "/") for row in imputed)
            print(
                f"seed {seed}: {report['queries']} answers of {len(rows)}, {report['target_verdict']}, "
                f"{wrong / len(imputed):.2%} of {len(imputed)} imputed labels wrong, {seconds:.1f} s",
                flush=True,
            )


def on_kafka(photos: list[Path]) -> float:
    """Of `epical serve`, without the broker."""
    with cluster() as kafka:
        task = Path("task.toml")
        task.write_text(f'{task.read_text()}\n[kafka]\nbootstrap_servers = "{kafka.broker.address}"')
        service = kafka.service(task.absolute()).start()
        shuffled = Random(0).sample([path.relative_to("clothes") for path in photos], len(photos))
        events = [{"id": str(path), "image": str(path), "folder": path.parent.name} for path in shuffled]
        kafka.send(service.topics.events, events)
        service.reaches("events_total", len(events))
        return cpu_seconds(service.process.pid)


@app.command()
def speed(
    sizes: list[int] = [100, 1000],  # noqa: B006
    ways: list[str] = ["command", "python", "kafka"],  # noqa: B006
    enlarged: int = 1,
) -> None:
    """Enlarged 25 times, a photo has a phone's 12 million pixels."""
    for size in sizes:
        with clothes(EPICAL, size) as photos:
            for path in photos if enlarged > 1 else ():
                photo = Image.open(path)
                photo = photo.resize((enlarged * photo.width, enlarged * photo.height))
                grain = Image.effect_noise(photo.size, 50).convert("RGB")
                Image.blend(photo, grain, 0.1).save(path, quality=92)
            runs = {
                "command": lambda: label("state"),
                "python": lambda: seconds_of("-c", PYTHON, program=sys.executable),
                "kafka": lambda: on_kafka(photos),
            }
            for way in ways:
                seconds = runs[way]()
                print(
                    f"{way}, {size} photos: {seconds:.1f} s, {1000 * seconds / size:.0f} ms each", flush=True
                )


if __name__ == "__main__":
    app()
