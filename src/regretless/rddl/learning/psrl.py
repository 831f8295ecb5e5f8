"""Factored posterior sampling (Osband and Van Roy 2014) on an RDDL instance."""

from regretless.agents.task import Task
from regretless.models.factored.smoothing import normalised
from regretless.rddl.learning.base import SIMULATIONS, Learner
from regretless.rddl.learning.experience import Model
from regretless.settings import Count


class PosteriorSampling(Learner):
    """Factored PSRL on RDDL: draws the tables and the reward from their posterior in each episode.

    A row's prior is Dirichlet, with α = 1 / (the variable's values). It is told the variables,
    their parents and which are alike, and searches with so many `simulations` for a decision.
    """

    def __init__(
        self, task: Task, *, simulations: Count = SIMULATIONS, seed: int | None = None
    ) -> None:
        super().__init__(task, simulations, seed)

    def planning_model(self) -> Model:
        experience, random = self.experience, self._generator
        prior = experience.possible / experience.sizes[:, None]
        probabilities = normalised(random.standard_gamma(prior + experience.counts))
        return Model(probabilities, experience.fit.drawn_weights(random))
