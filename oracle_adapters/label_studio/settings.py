"""The `label_studio` oracle's table."""

from oracle_adapters.contract import Oracle, OracleContext, OracleSettings
from oracle_adapters.label_studio.options import LabelStudioOptions
from oracle_adapters.label_studio.oracle import LabelStudioOracle


class LabelStudioSettings(LabelStudioOptions, OracleSettings):
    def build(self, context: OracleContext) -> Oracle:
        self.read_token()
        return LabelStudioOracle(self, self.name, context)
