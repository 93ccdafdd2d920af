"""The settings of the bandit and tabular agents."""

from collections.abc import Hashable
from typing import Any, ClassVar, Literal

from gymnasium.spaces import Discrete
from pydantic import Field, field_validator

from exploration_modules.bonuses.functions import function_name
from exploration_modules.spaces import Flattener
from exploration_modules.tabular.states import state_count
from exploration_modules.tasks.base import TaskInfo
from exploration_modules.training import AgentSettings

_RUN_NUMBERS = 2**26
"""The most numbers in one run's tables: half a gigabyte."""
_PACK_NUMBERS = 2**24
_MODEL_STATES = 500


class SmallAgentSettings(AgentSettings):
    """What the bandit and tabular agents share. Runs of one agent pack whatever their numbers."""

    pack: ClassVar[str] = "exploration_modules.tabular.pack:TabularPack"
    learner: ClassVar[str]
    """`module:Class` of the `Learner`, within `exploration_modules.tabular`."""
    takes_bonus: ClassVar[bool] = False
    pack_lanes: ClassVar[int] = 1024

    copies: int = Field(1, ge=1, le=10_000)
    """Independent learners in one run, each with its own environment. They split the run's steps,
    and its reward and regret are their sum. It averages many small problems in few runs."""

    def table_size(self, task: TaskInfo) -> int:
        """Return how many numbers one learner holds, or raise ValueError if it cannot be built."""
        return 4 * action_count(task)

    def check(self, task: TaskInfo, bonus: str) -> None:
        if bonus != "none" and not self.takes_bonus:
            raise ValueError(
                f"this agent explores by a rule of its own and takes no bonus, but got {bonus!r}; "
                "use bonus: none, or q-learning or sarsa with the bonus"
            )
        if (numbers := self.copies * self.table_size(task)) > _RUN_NUMBERS:
            raise ValueError(
                f"a run's tables would hold {numbers:,} numbers, and the limit is {_RUN_NUMBERS:,}"
            )

    def shape(self) -> Hashable:
        return self.copies

    def pack_limit(self, task: TaskInfo) -> int:
        return max(1, min(self.pack_lanes, _PACK_NUMBERS // self.table_size(task)) // self.copies)

    @field_validator("function", check_fields=False)
    @classmethod
    def _known_function(cls, name: str) -> str:
        return function_name(name)


def action_count(task: TaskInfo) -> int:
    if not isinstance(task.action_space, Discrete):
        raise ValueError(f"this agent needs Discrete actions, not {task.action_space}")
    return int(task.action_space.n)


class GreedySettings(SmallAgentSettings):
    """Pulls the arm with the highest estimate."""

    learner: ClassVar[str] = "bandits:EpsilonGreedy"

    epsilon: float = Field(0.0, ge=0, le=1)
    """The chance of pulling a random arm instead."""
    initial: float = 0.0
    """Every arm's estimate before its first pull."""
    step_size: float | None = Field(None, gt=0, le=1)
    """How far an estimate moves toward each reward. Default: 1/N, which gives the mean."""


class EpsilonGreedySettings(GreedySettings):
    """Greedy, but for a fixed share of random pulls."""

    epsilon: float = Field(0.1, ge=0, le=1)
    """The chance of pulling a random arm."""


class OptimisticSettings(GreedySettings):
    """Greedy, from high estimates that each pull wears down."""

    initial: float = 1.0
    """Every arm's estimate before its first pull. Set it near the best arm's reward."""
    step_size: float | None = Field(0.1, gt=0, le=1)
    """How far an estimate moves toward each reward. Smaller steps keep the optimism longer."""


class StandardErrorsSettings(SmallAgentSettings):
    """Pulls the arm with the highest mean plus c standard errors."""

    learner: ClassVar[str] = "bandits:StandardErrors"

    c: float = Field(2.0, ge=0)
    """How many standard errors."""
    min_pulls: int = Field(5, ge=2)
    """Pulls of each arm before its error is trusted: an arm that paid only zeros has none."""


class UCB1Settings(SmallAgentSettings):
    """Pulls the arm with the highest mean + c * function(N, n); UCB1 (Auer et al. 2002) as is."""

    learner: ClassVar[str] = "bandits:UCB1"

    c: float = Field(1.0, ge=0)
    """Multiplies the function. 1 suits rewards in [0, 1]."""
    function: str = "ucb"
    """A function of the arm's pulls N and all pulls n, as for a count bonus."""


class UCBSettings(SmallAgentSettings):
    """Pulls the arm with the highest mean + c * sqrt(ln n / N), as Sutton and Barto write it."""

    learner: ClassVar[str] = "bandits:UCB"

    c: float = Field(1.0, ge=0)
    """In reward units. The square root of 2 gives UCB1."""


class UCB1TunedSettings(SmallAgentSettings):
    """UCB1 with a bound on each arm's variance (Auer et al. 2002), for rewards in [0, 1]."""

    learner: ClassVar[str] = "bandits:UCB1Tuned"


class ThompsonSettings(SmallAgentSettings):
    """Pulls the arm that is best in a draw from the posterior."""

    learner: ClassVar[str] = "bandits:Thompson"

    rewards: Literal["bernoulli", "gaussian"] = "bernoulli"
    """`bernoulli`: a Beta prior, for rewards in [0, 1]. `gaussian`: a normal prior around 0."""
    prior: float = Field(1.0, gt=0)
    """Both parameters of the Beta prior, or the normal prior's weight in pulls."""
    noise: float = Field(1.0, gt=0)
    """The standard deviation of a Gaussian reward."""


class GradientBanditSettings(SmallAgentSettings):
    """Policy gradient on a softmax over arms (Sutton and Barto, section 2.8)."""

    learner: ClassVar[str] = "bandits:GradientBandit"

    step_size: float = Field(0.1, gt=0)
    """Larger steps settle sooner, and more often on the wrong arm."""
    baseline: bool = True
    """Subtract the mean reward so far."""


class LinUCBSettings(SmallAgentSettings):
    """A ridge regression on the observation for each arm, plus its uncertainty (LinUCB)."""

    learner: ClassVar[str] = "bandits:LinUCB"

    c: float = Field(1.0, ge=0)
    """How many standard errors of the prediction, taking the reward's noise to be 1."""
    ridge: float = Field(1.0, gt=0)
    """The penalty on the squared weights."""

    def table_size(self, task: TaskInfo) -> int:
        return action_count(task) * (Flattener(task.observation_space).size + 2) ** 2


class QLearningSettings(SmallAgentSettings):
    """Tabular Q-learning on the task's reward plus any bonus."""

    learner: ClassVar[str] = "temporal:QLearning"
    takes_bonus: ClassVar[bool] = True
    pack_lanes: ClassVar[int] = 256  # each lane may hold a neural bonus

    step_size: float = Field(0.25, gt=0, le=1)
    """How far a value moves toward its target; 1 suits a task with no randomness."""
    epsilon: float = Field(0.1, ge=0, le=1)
    """The chance of a random action."""
    gamma: float = Field(0.95, ge=0, le=1)
    """The discount, of task reward and bonus alike."""
    initial: float = 0.0
    """Every value at the start. A bonus comes only after an action is tried, so it takes high
    values to draw the agent to untried ones."""
    initial_per_step: float = 0.0
    """Added to `initial` for each step on the shortest way from a state to an episode's end."""
    rollout: int = Field(1, ge=1, le=2048)
    """Steps taken before they are paid and learned from, in order. More make every bonus but a
    plain count much cheaper. An episode's reset takes one of them."""

    def table_size(self, task: TaskInfo) -> int:
        return 2 * state_count(task.observation_space) * action_count(task)

    def check(self, task: TaskInfo, bonus: str) -> None:
        super().check(task, bonus)
        if self.initial_per_step and (task.mdp is None or not task.mdp.terminal.any()):
            raise ValueError("initial_per_step needs a task with known tables and a terminal state")

    def shape(self) -> Hashable:
        return self.copies, self.rollout


class SarsaSettings(QLearningSettings):
    """Tabular Sarsa on the task's reward plus any bonus."""

    learner: ClassVar[str] = "temporal:Sarsa"


class SarsaSRSettings(SarsaSettings):
    """Sarsa that also earns beta / |psi(s)|, psi being the learned successor representation."""

    learner: ClassVar[str] = "temporal:SarsaSR"

    beta: float = Field(100.0, ge=0)
    """The scale of that bonus, in reward units; the default suits RiverSwim."""
    sr_step_size: float = Field(0.01, gt=0, le=1)
    """How far psi(s) moves toward its target."""
    sr_gamma: float = Field(0.95, ge=0, lt=1)
    """The discount of psi."""


class PlannerSettings(SmallAgentSettings):
    """What the agents that solve a learned model share."""

    gamma: float = Field(0.95, ge=0, le=0.9999)
    """The discount that the model is solved with."""

    def table_size(self, task: TaskInfo) -> int:
        states = state_count(task.observation_space)
        if states > _MODEL_STATES:
            raise ValueError(
                f"this agent solves a dense model again and again, so it takes at most "
                f"{_MODEL_STATES} states, and the task has {states}; try q-learning"
            )
        return 4 * states**2 * action_count(task)


class OptimisticPlannerSettings(PlannerSettings):
    """What MBIE-EB and R-max share: an unknown action is worth r_max / (1 - gamma)."""

    r_max: float | None = Field(None, gt=0)
    """The largest reward of one step. Default: read from the task's tables."""

    def largest_reward(self, task: TaskInfo) -> Any:
        if self.r_max is None and task.mdp is None:
            raise ValueError("the task's largest reward is not known; set r_max")
        return self.r_max or task.mdp.rewards.max()

    def check(self, task: TaskInfo, bonus: str) -> None:
        super().check(task, bonus)
        self.largest_reward(task)


class MBIEEBSettings(OptimisticPlannerSettings):
    """Solves the empirical model with c * r_max * function(N(s, a)) added to each reward."""

    learner: ClassVar[str] = "planners:MBIEEB"

    c: float = Field(0.4, ge=0)
    """The bonus of a pair tried once, as a share of `r_max`."""
    function: str = "mbie-eb"
    """A function of the count, as for a count bonus."""


class RMaxSettings(OptimisticPlannerSettings):
    """Treats a state and action as unknown until tried m times, then fixes its model."""

    learner: ClassVar[str] = "planners:RMax"

    m: int = Field(16, ge=1)
    """More tries give a truer model, later."""


class BayesianSettings(PlannerSettings):
    """What BEB and posterior sampling share: a Dirichlet prior over each next state."""

    prior: float = Field(1.0, gt=0)
    """The prior's weight on each next state, in visits. Results depend on it strongly."""
    known_rewards: bool = True
    """Start from the task's reward table, if it has one. Otherwise an unseen move pays 0."""


class BEBSettings(BayesianSettings):
    """Solves the posterior-mean model with beta * function(1 + N(s, a)) added to each reward."""

    learner: ClassVar[str] = "planners:BEB"

    beta: float = Field(30.0, ge=0)
    """In reward units; the default suits Chain. N includes the prior's weight."""
    function: str = "beb"
    """A function of the count, as for a count bonus."""


class PosteriorSamplingSettings(BayesianSettings):
    """Acts best in a model drawn from the posterior (PSRL)."""

    learner: ClassVar[str] = "planners:PosteriorSampling"

    every: int = Field(10, ge=1)
    """Steps between draws."""
