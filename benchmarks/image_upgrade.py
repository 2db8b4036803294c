"""How long the image takes to build, and to build again after a change of the source. It needs root."""

import os
import time
from pathlib import Path
from tempfile import mkdtemp

from tests.deploy.compose import change_source
from tests.deploy.image import Image


def timed(name, build):
    started, before = time.monotonic(), os.times()
    result = build("--layers")
    processor = sum(os.times()[:4]) - sum(before[:4])
    print(f"{name}: {time.monotonic() - started:.0f} s, with {processor:.0f} s of processor time", flush=True)
    return result


def main() -> None:
    image = Image(Path(mkdtemp()))
    try:
        timed("First build", image.build)
        change_source(image.clone)
        assert "Collecting" not in timed("New source", image.build_again), "pip has fetched a library"
        assert image.run("python", "-c", "import epical.new") == "a new release"
        timed("Nothing new", image.build_again)
    finally:
        image.remove()


if __name__ == "__main__":
    main()
