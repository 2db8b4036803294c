"""What the routes work with: the task, the running service and the caller's rights."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer

from epical.engine.browsing import Visible
from epical.engine.explaining import Explainer
from epical.engine.messages import Input
from epical.events.event import Event
from epical.history.lookup import Lookup
from epical.runtime.inbox import UnavailableError
from epical.runtime.runtime import Runtime
from epical.task.schema import Task
from epical.web.access import Access, Person
from epical.web.ending import Commands, Ending
from epical.web.shelf_cache import ShelfCache
from epical.web.shortlist import Shortlists
from epical.web.table import TableOffer, offer_of, own_file
from oracle_adapters.crowd.desk import CrowdDesk
from oracle_adapters.desk import Desk
from oracle_adapters.field_paths import select
from oracle_adapters.recent import Recent


@dataclass(frozen=True, slots=True)
class Site:
    task_file: Task
    """As the file has it, for whatever opens the state."""
    runtime: Runtime
    access: Access
    _lookup: Lookup
    commands: Commands
    state: Path | None = None
    """The state folder, if there is one."""
    ending: Ending = field(default_factory=Ending)
    shortlists: Shortlists = field(default_factory=Shortlists)
    _shelves: dict[tuple[Visible, bool], ShelfCache] = field(default_factory=dict)
    _desks: dict[str, Desk] = field(default_factory=dict)
    at_work: Recent[None] = field(default_factory=Recent)
    """The seats whose last lease brought items."""

    @property
    def task(self) -> Task:
        """With the labels in force."""
        return self.runtime.task

    @property
    def running_task(self) -> Task:
        """For checking a label. Until the state has been read, only the file's labels are known."""
        self.runtime.require_running()
        return self.task

    @property
    def history(self) -> Lookup:
        self.runtime.require_running()  # Until the state has been read, this copy may be out of date.
        return self._lookup

    @property
    def last_history(self) -> Lookup:
        """It can also be read once the run has ended."""
        return self._lookup if self.ending.has_come else self.history

    def own_file(self, person: Person) -> Path | None:
        """The input has every field, so it is not for someone from whom any is kept."""
        return own_file(self.state) if self.visible_fields(person) is None else None

    def table_offer(self, person: Person) -> TableOffer | None:
        if not person.decides:
            return None
        return offer_of(self.task, self.state, self.own_file(person), self.commands.export)

    def explainer(self) -> Explainer:
        return self.runtime.inspect(lambda engine: engine.browser.explainer())

    def fields(self, event: Event, visible: Visible) -> dict[str, Any]:
        return select(self.runtime.reader.content(event), visible)

    def release_departed(self) -> None:
        """Pass on the items of those whose token has ended, even if the service was stopped at the time."""
        desks = {oracle: self.desk(oracle) for oracle in self.task.human_oracles}
        signed_out = set()
        with suppress(IndexError):
            while name := self.access.signed_out.popleft():
                signed_out.add(name)
        for oracle, desk in desks.items():
            for name in set(desk.holders()) - (self.access.labellers_of(oracle) - signed_out):
                desk.release(name)

    def identify(self, token: str) -> Person | None:
        """A worker's token is good only while their desk admits them."""
        person = self.access.identify(token)
        if person and person.role == "worker":
            desk = self._newest_desks().get(person.oracles[0])
            return person if desk and desk.admits(person.name) else None
        return person

    def waiting_for(self) -> list[str]:
        desks = self._newest_desks().items()
        return [f"“{name}”: {why}" for name, desk in desks if (why := desk.waiting_for())]

    def not_come(self) -> list[str]:
        crowds = [desk for desk in self._newest_desks().values() if isinstance(desk, CrowdDesk)]
        return [line for desk in crowds for line in desk.not_come()]

    def oracle_of(self, person: Person) -> str:
        """The one that their corrections and decisions carry: the most trusted that they answer for."""
        reference = self.task.reference_oracle.name
        return reference if reference in person.oracles else next(reversed(person.oracles), "human")

    def desk(self, oracle: str) -> Desk:
        adapter = self.runtime.adapters().get(oracle)
        if not isinstance(adapter, Desk):
            raise HTTPException(404, f"No oracle called {oracle!r} takes answers on this page.")
        return adapter

    def visible_fields(self, person: Person) -> tuple[str, ...] | None:
        """Those that any of this person's oracles may see. None stands for all."""
        lists = [oracle.fields for oracle in self.task.oracles if oracle.name in person.oracles]
        if None in lists or not self.task.human_oracles:
            return None
        return tuple(path for paths in lists for path in paths or ())

    def may_browse(self, person: Person) -> bool:
        """A labeller whose oracles all hide fields may only label."""
        return person.decides or (person.role == "labeller" and self.visible_fields(person) is None)

    def shelf(self, person: Person, *, finer: bool) -> ShelfCache:
        visible = self.visible_fields(person)
        return self._shelves.setdefault((visible, finer), ShelfCache(self.runtime, visible, finer=finer))

    def check_label(self, label: str | None) -> None:
        if label is not None and label not in self.running_task.labels:
            raise HTTPException(422, f"{label!r} is not one of the task's labels.")

    def submit(self, message: Input) -> None:
        """Return once it is durable."""
        for refusal in self.runtime.submit([message]):
            status = 403 if refusal.reason == "not_allowed" else 409
            raise HTTPException(status, refusal.detail[:1].upper() + refusal.detail[1:] + ".")
        self.forget_shelves()

    def forget_shelves(self) -> None:
        for shelf in list(self._shelves.values()):
            shelf.forget()

    def _newest_desks(self) -> dict[str, Desk]:
        """They outlast the run here, so that its workers can still be told that it has ended."""
        try:
            adapters = self.runtime.adapters()
        except UnavailableError:
            if not self._desks:
                raise
        else:
            self._desks.update({name: one for name, one in adapters.items() if isinstance(one, Desk)})
        return self._desks


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


# The gate has checked the token. Naming the scheme here puts it in the API's description.
async def _caller(request: Request, _: Annotated[object, Depends(HTTPBearer(auto_error=False))]) -> Person:
    person: Person = request.state.person
    return person


TheSite = Annotated[Site, Depends(_site)]
Caller = Annotated[Person, Depends(_caller)]


async def _browser(site: TheSite, person: Caller) -> Person:
    if not site.may_browse(person):
        raise HTTPException(403, "Your token is for labelling only.")
    return person


async def _decider(person: Caller) -> Person:
    if not person.decides:
        raise HTTPException(403, "Your token does not carry the right to decide and review.")
    return person


Browsing = Annotated[Person, Depends(_browser)]
Deciding = Annotated[Person, Depends(_decider)]
