"""The `human` oracle's table."""

from pydantic import Field

from oracle_adapters.contract import OracleContext, OracleSettings
from oracle_adapters.human.desk import HumanDesk
from oracle_adapters.leases import LeaseQueue


class HumanSettings(OracleSettings):
    lease_seconds: float = Field(
        300, gt=0, description="A labeller who is silent for this long loses their items to the others."
    )

    def build(self, context: OracleContext) -> HumanDesk:
        return HumanDesk(context, LeaseQueue(self.lease_seconds, context.state))
