"""A factored MDP as a dynamic Bayesian network, with any joint actions and any reward."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from regretless.envs.base import coded
from regretless.errors import InputError, unknown
from regretless.rddl.expressions import FALSE, TRUE, Graph

BOOLEAN = (False, True)


class Variable(NamedTuple):
    """A state variable, or an intermediate one that is drawn within a step."""

    name: str
    values: tuple[Any, ...]
    literals: tuple[int, ...]
    """One for each value, or for a Boolean variable only that of true."""
    probabilities: tuple[int, ...]
    """For each literal, the probability that it holds next, given the variable's parents."""

    @property
    def first(self) -> int:
        """The number of the value that the first literal stands for."""
        return len(self.values) - len(self.literals)


class Choice(NamedTuple):
    """An action fluent set to a value other than its default. A joint action is a set of these."""

    name: str
    value: Any
    default: Any
    literal: int

    def __str__(self) -> str:
        return self.name if self.value is True else f"{self.name}={self.value}"


@dataclass(eq=False, repr=False)
class Network:
    """A ground RDDL instance. Its expressions are nodes of `graph`.

    A step draws the `intermediates` in order. Given them, the state and the action, the reward is
    known and the next values of the `variables` are independent.
    """

    name: str
    graph: Graph
    variables: list[Variable]
    intermediates: list[Variable]
    choices: list[Choice]
    reward: int
    constraints: list[int]
    """What a state and a joint action must satisfy together."""
    max_choices: int
    terminal: int
    """Whether the episode has ended. Such a state stays as it is, and pays nothing."""
    start: np.ndarray
    """Per variable, the number of its value."""
    horizon: int
    discount: float
    parameters: list[int] = field(default_factory=list)
    """Real inputs that stand for numbers which are being learnt."""
    invariant: int = TRUE
    """What the model says holds in every state. The other expressions take it for granted."""
    unbounded: tuple[str, ...] = ()
    """The `int` variables that have only the values which they can reach within the horizon."""
    action_values: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    """The values of each action fluent, in the order of its type."""

    def __repr__(self) -> str:
        return (
            f"Network({self.name!r}, {len(self.variables)} state variables, "
            f"{len(self.choices)} action choices, horizon {self.horizon})"
        )

    @cached_property
    def derived(self) -> dict[Any, Any]:
        """What has been worked out from the network, for the next planner or environment."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"derived": {}}

    def ended_by(self, condition: int) -> "Network":
        """The network in which the states that meet a condition are terminal too."""
        if condition == FALSE:
            return self
        graph = self.graph.copy()
        stay = partial(graph.choice, condition)
        return replace(
            self,
            graph=graph,
            variables=[
                v._replace(probabilities=tuple(map(stay, v.literals, v.probabilities)))
                for v in self.variables
            ],
            reward=stay(FALSE, self.reward),
            constraints=[graph.disjunction([condition, rule]) for rule in self.constraints],
            terminal=graph.disjunction([self.terminal, condition]),
        )

    @property
    def guarded(self) -> "Network":
        """The network in which a state that breaks an invariant is terminal, as in pyRDDLGym."""
        if self.invariant == TRUE:
            return self
        if "guarded" not in self.derived:
            free = replace(self, graph=self.graph.copy(), invariant=TRUE)
            self.derived["guarded"] = free.ended_by(free.graph.negation(self.invariant))
        return self.derived["guarded"]

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([len(variable.values) for variable in self.variables], np.int64)

    @cached_property
    def state_literals(self) -> list[int]:
        return [literal for variable in self.variables for literal in variable.literals]

    @cached_property
    def action_literals(self) -> list[int]:
        return [choice.literal for choice in self.choices]

    @property
    def effects(self) -> list[int]:
        """The expressions of a step: every probability, and the reward."""
        drawn = self.intermediates + self.variables
        return [*(node for variable in drawn for node in variable.probabilities), self.reward]

    @cached_property
    def literal_meanings(self) -> np.ndarray:
        """Two rows: the variable and the value that each state literal stands for."""
        pairs = [
            (number, value)
            for number, variable in enumerate(self.variables)
            for value in range(variable.first, len(variable.values))
        ]
        return np.array(pairs, np.int64).T.copy()

    def indicators(self, states: np.ndarray) -> np.ndarray:
        """The state literals of states, whose last axis holds the numbers of the values."""
        variable, value = self.literal_meanings
        return (states[..., variable] == value).astype(np.float64)

    @cached_property
    def parents(self) -> dict[str, tuple[str, ...]]:
        """For each state or intermediate variable, the fluents that its distribution reads."""
        drawn = self.intermediates + self.variables
        return {variable.name: self._scope(variable.probabilities) for variable in drawn}

    @cached_property
    def reward_terms(self) -> list[tuple[str, ...]]:
        """For each term of the reward, as a sum, the fluents that it reads."""
        return [self._scope([node]) for node, _ in self.graph.terms(self.reward)[1]]

    def ancestors(self, nodes: Iterable[int]) -> int:
        """The mask of the literals that some expressions depend on, however much later."""
        links = [(v.literals, v.probabilities) for v in self.intermediates + self.variables]
        return self._closure(nodes, links)

    def descendants(self, literals: Iterable[int]) -> int:
        """The mask of some literals, and of those that depend on them, however much later."""
        links = [(v.probabilities, v.literals) for v in self.intermediates + self.variables]
        return self._closure(literals, links)

    def encode_state(self, state: Mapping[str, Any]) -> np.ndarray:
        """The numbers of the values in one of pyRDDLGym's dictionaries of ground fluents."""
        if not isinstance(state, Mapping):
            raise InputError(f"state: should be a dictionary of fluents, not {state!r:.80}")
        state = _ground(state, names := self._names[0])
        for name in state.keys() - names.keys():
            raise unknown("state fluent", name, names)
        for name in names.keys() - state.keys():
            raise InputError(f"state: has no value for {name!r}")
        return np.array([_number(v.name, state[v.name], v.values) for v in self.variables])

    def checked_state(self, state: Any) -> np.ndarray:
        """A copy of a state that is given as the numbers of its values."""
        values = coded("state", state, len(self.sizes), self.sizes.max())
        for place in np.flatnonzero(values >= self.sizes):
            raise InputError(f"state[{place}]: should be below {self.sizes[place]}")
        return values

    def decode_state(self, state: Iterable[int]) -> dict[str, Any]:
        return {v.name: v.values[value] for v, value in zip(self.variables, state, strict=True)}

    def encode_action(self, action: Mapping[str, Any]) -> np.ndarray:
        """Per choice, whether one of pyRDDLGym's action dictionaries makes it."""
        made = np.zeros(len(self.choices), bool)
        for name, value in _ground(action, names := self._names[1]).items():
            if name not in names:
                raise unknown("action fluent", name, names)
            values = self.action_values.get(name, BOOLEAN)
            if (chosen := values[_number(name, value, values)]) in names[name]:
                made[names[name][chosen]] = True
        return made

    def decode_action(self, action: np.ndarray) -> dict[str, Any]:
        """The fluents that a joint action takes from their defaults."""
        return {self.choices[n].name: self.choices[n].value for n in np.flatnonzero(action)}

    def _closure(self, nodes: Iterable[int], links: Iterable[Iterable[Iterable[int]]]) -> int:
        masks = [tuple(map(self.graph.mask, link)) for link in links]
        reached, before = self.graph.mask(nodes), -1
        while reached != before:
            before = reached
            for source, target in masks:
                if source & reached:
                    reached |= target
        return reached

    def _scope(self, nodes: Iterable[int]) -> tuple[str, ...]:
        literals = self.graph.literals_in(self.graph.mask(nodes))
        return tuple(dict.fromkeys(self._owners[literal] for literal in literals))

    @cached_property
    def _names(self) -> tuple[dict[str, Any], dict[str, dict[Any, int]]]:
        """The state fluents, and the action fluents with the number of each of their choices."""
        actions: dict[str, dict[Any, int]] = {name: {} for name in self.action_values}
        for number, choice in enumerate(self.choices):
            actions.setdefault(choice.name, {})[choice.value] = number
        return dict.fromkeys(variable.name for variable in self.variables), actions

    @cached_property
    def _owners(self) -> dict[int, str]:
        names = {n: v.name for v in self.variables + self.intermediates for n in v.literals}
        return names | {choice.literal: choice.name for choice in self.choices}


def _ground(given: Mapping[str, Any], names: Mapping[str, Any]) -> dict[str, Any]:
    """A dictionary with the arrays of a vectorized pyRDDLGym environment spelt out."""
    ground = {}
    for name, value in given.items():
        if not isinstance(value, np.ndarray | list):
            ground[name] = value
            continue
        own = [other for other in names if other.partition("___")[0] == name] or [name]
        if len(values := np.ravel(value).tolist()) != len(own) and own[0] in names:
            raise InputError(f"{name}: should have {len(own)} values, not {len(values)}")
        ground.update(zip(own, values, strict=False))
    return ground


def _number(name: str, value: Any, values: Sequence[Any]) -> int:
    """An enumerated value may be given by its number, as pyRDDLGym's spaces do."""
    if isinstance(values[0], str) and isinstance(value, Integral) and 0 <= int(value) < len(values):
        return int(value)
    try:
        return values.index(value.removeprefix("@") if isinstance(value, str) else value)
    except ValueError:
        options = ", ".join(
            map(str, values if len(values) < 20 else [*values[:3], "…", values[-1]])
        )
        raise InputError(f"{name}: should be one of {options}, not {value!r:.80}") from None
