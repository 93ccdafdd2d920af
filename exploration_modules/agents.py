"""The algorithms that a sweep can name."""

from exploration_modules.settings import import_object, match_name
from exploration_modules.training import AgentSettings

ALGORITHMS = {
    "ppo": "exploration_modules.rllib.ppo.settings:PPOSettings",
    "rllib-ppo": "exploration_modules.rllib.stock.settings:StockPPOSettings",
    "rllib-dqn": "exploration_modules.rllib.stock.settings:StockDQNSettings",
    "rllib-sac": "exploration_modules.rllib.stock.settings:StockSACSettings",
    "greedy": "exploration_modules.tabular.settings:GreedySettings",
    "epsilon-greedy": "exploration_modules.tabular.settings:EpsilonGreedySettings",
    "optimistic": "exploration_modules.tabular.settings:OptimisticSettings",
    "standard-errors": "exploration_modules.tabular.settings:StandardErrorsSettings",
    "ucb": "exploration_modules.tabular.settings:UCBSettings",
    "ucb1": "exploration_modules.tabular.settings:UCB1Settings",
    "ucb1-tuned": "exploration_modules.tabular.settings:UCB1TunedSettings",
    "thompson": "exploration_modules.tabular.settings:ThompsonSettings",
    "gradient-bandit": "exploration_modules.tabular.settings:GradientBanditSettings",
    "linucb": "exploration_modules.tabular.settings:LinUCBSettings",
    "q-learning": "exploration_modules.tabular.settings:QLearningSettings",
    "sarsa": "exploration_modules.tabular.settings:SarsaSettings",
    "sarsa-sr": "exploration_modules.tabular.settings:SarsaSRSettings",
    "mbie-eb": "exploration_modules.tabular.settings:MBIEEBSettings",
    "r-max": "exploration_modules.tabular.settings:RMaxSettings",
    "beb": "exploration_modules.tabular.settings:BEBSettings",
    "psrl": "exploration_modules.tabular.settings:PosteriorSamplingSettings",
}


def settings_class(algorithm: str) -> type[AgentSettings]:
    """Return the settings class of an algorithm, without loading the algorithm itself."""
    return import_object(ALGORITHMS[match_name(algorithm, ALGORITHMS, "algorithm")])
