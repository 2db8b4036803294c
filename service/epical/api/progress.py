"""One line that is redrawn, in a terminal or a notebook."""

import sys

from tqdm import tqdm

from epical.engine.status import Status


def tell(sentence: str) -> None:
    """On a line of its own, above any line of progress."""
    tqdm.write(sentence, file=sys.stderr)


def is_in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


def is_watched() -> bool:
    return is_in_notebook() or sys.stderr.isatty()


class Progress:
    def __init__(self, rows: int, *, wanted: bool):
        self._rows = rows
        self._line = tqdm(
            desc=f"{rows:,} rows",
            bar_format="{desc}, {n:,} answers [{elapsed}]",
            miniters=0,
            disable=not (wanted and is_watched()),
        )

    def count_answer(self) -> None:
        """The status comes only between commits, and a slow function may be asked many times in one."""
        self._line.update()

    def show(self, status: Status) -> None:
        labelled = status.current.get("imputed", 0) + status.current.get("queried", 0)
        self._line.set_description_str(f"{labelled:,} of {self._rows:,} rows labelled", refresh=False)
        self._line.update(status.answers + status.abstentions - self._line.n)

    def close(self) -> None:
        self._line.close()
