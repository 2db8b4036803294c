"""The result as a file."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Depends, HTTPException, Query
from fastapi.responses import FileResponse

from epical.errors import EpicalError
from epical.transport.file_cursor import OtherInputError
from epical.transport.scratch import scratch_folder
from epical.web.site import Deciding, TheSite
from epical.web.table import table_name, write_history, write_own_table

router = APIRouter(tags=["overview"])


def _folder(site: TheSite, _: Deciding, page: Annotated[str, Query(max_length=32)] = "") -> Iterator[Path]:
    """It lasts until the response has been sent, and an ending run waits for that."""
    with site.ending.held_up_by(page), scratch_folder() as folder:
        yield folder


@router.get("/table", response_class=FileResponse)
def table(site: TheSite, person: Deciding, folder: Annotated[Path, Depends(_folder)]) -> FileResponse:
    """The input file with its current labels, as `--output` writes it; or else the history as CSV."""
    source = site.own_file(person)
    name = table_name(site.task, source)
    path = folder / f"table{Path(name).suffix}"
    try:
        if source and site.state:
            write_own_table(path, site.task_file, site.state, source)
        else:
            write_history(
                path,
                site.task.form,
                site.last_history,
                partial(site.fields, visible=site.visible_fields(person)),
            )
    except OtherInputError:
        raise HTTPException(409, f"The rows of {source} are no longer those that were labelled.") from None
    except (EpicalError, OSError) as error:
        raise HTTPException(409, f"The table cannot be made: {error}.") from None
    return FileResponse(path, filename=name, headers={"Epical-File-Name": quote(name)})
