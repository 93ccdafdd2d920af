"""The algorithms that a sweep can name."""

from exploration_modules.settings import import_object, match_name
from exploration_modules.training import AgentSettings

ALGORITHMS = {
    "ppo": "exploration_modules.rllib.ppo.settings:PPOSettings",
    "rllib-ppo": "exploration_modules.rllib.stock.settings:StockPPOSettings",
    "rllib-dqn": "exploration_modules.rllib.stock.settings:StockDQNSettings",
    "rllib-sac": "exploration_modules.rllib.stock.settings:StockSACSettings",
}


def settings_class(algorithm: str) -> type[AgentSettings]:
    """Return the settings class of an algorithm, without loading the algorithm itself."""
    return import_object(ALGORITHMS[match_name(algorithm, ALGORITHMS, "algorithm")])
