"""Best-first search of the tree of actions and outcomes, in which equal states are one node.

As in LAO* (Hansen and Zilberstein 2001), leaves are expanded and Bellman backups carry their values
to the root. A node has a value for each number of steps left, so it serves at every depth and in
later decisions. A leaf's values are the returns of a plan under the mean field. Those are no upper
bounds, so actions that rank below the best are followed too, with less priority.
"""

import heapq
from typing import Any

import numpy as np

from regretless.compiled import jit
from regretless.rddl.circuits.circuit import WIDTH
from regretless.rddl.exact.reachable import Cases, StateGraph
from regretless.rddl.network import Network
from regretless.rddl.search.budget import Budget
from regretless.rddl.search.lookahead import Lookahead, depth_of, longest
from regretless.rddl.search.mean_field import MeanField
from regretless.rddl.search.plans import Simulation, copy_steps, improve, score
from regretless.rng import stream, uniform

MAX_STATES, MAX_TRANSITIONS, MAX_OUTCOMES = 200_000, 8_000_000, 1024
_MAX_NUMBERS = 30_000_000
"""In the values and plans of all nodes."""
_DISCOUNT = 0.995
"""A further one, which makes ties go to acting now."""
_EXPLORATION, _DECAY = 0.2, 0.98
"""A path's priority is its probability, times `_DECAY` for each step, and `_EXPLORATION` / k for
each action below the root that has k better ones."""
_LEAF_ROUNDS = 4
"""Of local search on a new leaf's plan."""
_FIRST_PLAN, _TRIAL, _BATCH = 0.25, 0.6, 0.1
"""Shares of the budget: for a new root's plan, by when the tree must be of use, and for a batch."""
_TRUSTED, _FEW = 0.95, 100
"""The share of its steps that the greedy policy must take within an unsolved tree, and the nodes
that must have been expanded."""
_GROWING = 0.1
"""The share of expanded nodes from which the tree is worth growing at every decision."""
_LEAF, _DEAD_END = 0, -1


class TreeSearch:
    """A tree that is kept through an episode. It advises only where it holds the whole policy.

    In a tree that is far from whole, the action whose subtree has been searched the most looks
    best. After each such failure, the search sits out twice as many decisions. A closed tree, whose
    leaves lead only to known states, is trusted too, since the actions then share their subtrees.
    """

    def __init__(self, network: Network, cases: Cases, field: MeanField, seed: int | None) -> None:
        self._network, self._cases, self._step_work = network, cases, field.work
        self._given = network, cases, field, seed
        self._rng, slots = stream(seed, "tree"), len(field.first_entry) - 1
        depth = longest(network)
        most = min(MAX_STATES, _MAX_NUMBERS // (depth * (slots + 1)))
        self._graph = StateGraph(network, cases, most, MAX_TRANSITIONS, merged=False)
        self._values = np.zeros((most, depth + 1))
        """[node, steps left]."""
        self._plans = np.zeros((most, depth, slots), np.int32)
        self._pairs = np.zeros((most, 3), np.int32)
        """Per node: its first pair, their end (or `_LEAF` or `_DEAD_END`), and its best."""
        for array in *self._tree, self._plans:  # the system may be slow to give the first pages
            array[0] = 0
        self._steps_left = self._depth = self._pause = self._waited = 0
        self._last_sweep = 0.0
        """The share of the budget that it took."""
        self._clear()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy begins with an empty tree, since the arrays are large and mostly unused."""
        return TreeSearch, self._given

    def is_due(self, steps_left: int, budget: Budget) -> bool:
        """Whether to search at this decision. It is to be asked once at each."""
        if steps_left > self._steps_left:  # a new episode
            self._clear()
            self._pause = 0
        self._steps_left, self._waited = steps_left, self._waited + 1
        self._depth = depth_of(self._network, self._step_work, steps_left, budget)
        per_node = self._cases.work + _LEAF_ROUNDS * self._depth * self._step_work
        return per_node < _BATCH * self._gates(budget) / 4 and self._waited > self._pause

    def decide(self, state: np.ndarray, lookahead: Lookahead, budget: Budget) -> np.ndarray | None:
        """The best joint action, if the search comes to trust one. The lookahead has begun."""
        graph, discount = self._graph, self._network.discount * _DISCOUNT
        if self._is_full or len(graph.states) == len(self._values):
            self._clear()
        known, root = len(graph.states), graph.states.add(state)
        simulation = lookahead.simulation()._replace(weights=discount ** np.arange(self._depth))
        if root == known:
            lookahead.find_plans(budget, _FIRST_PLAN)
            self._plans[root] = lookahead.plan
            self._evaluate(np.array([root]), simulation, self._depth)
        self._last_sweep = 0.0
        is_solved = self._grow(root, simulation, discount, budget, _TRIAL)
        is_covered = _coverage(self._tree, root, self._depth, self._rng) >= _TRUSTED
        is_trusted = is_solved or self._is_closed or (is_covered and self._expanded >= _FEW)
        if is_trusted and not is_solved:
            self._grow(root, simulation, discount, budget, 1.0)
        is_growing = not self._is_full and self._expanded > _GROWING * len(graph.states)
        self._pause, self._waited = 0 if is_trusted or is_growing else 2 * self._pause + 1, 0
        if not is_trusted or self._pairs[root, 1] <= _LEAF:
            return None
        return self._cases.actions[graph.listing.action[self._pairs[root, 2]]]

    @property
    def _tree(self) -> tuple[np.ndarray, ...]:
        listing = self._graph.listing
        rows = listing.reward, listing.ends, listing.targets, listing.probability
        return *rows, self._pairs, self._values

    def _gates(self, budget: Budget) -> float:
        """The work that a decision may take."""
        return budget.affords(a_round := self._depth * self._step_work) * a_round

    def _clear(self) -> None:
        self._pairs[: len(self._graph.states)] = 0
        self._graph.clear()
        self._is_full = self._is_closed = False
        self._expanded, self._wanted = 0, 1

    def _grow(
        self,
        root: int,
        simulation: Simulation,
        discount: float,
        budget: Budget,
        until: float,
    ) -> bool:
        """Sweep the tree and expand its first leaves, up to a share of the budget.

        The leaves of a sweep are as many as take twice its own work. It tells whether it is solved.
        """
        depth, gates = self._depth, self._gates(budget)
        per_transition = 10 + depth / 2
        most = int(3 * _BATCH * gates / per_transition)
        while not self._is_full and (share := budget.share) + self._last_sweep < until:
            given = len(self._graph.states), root, depth, discount
            order, leaves, step, read = _best_first(self._tree, *given, self._wanted, most)
            work = read * per_transition + 500 * len(order) + 1e5
            if len(leaves):
                expanding = self._expand(leaves, simulation, max(depth - step - 1, 1), gates)
                allowed = min(max(2 * work, 4 * expanding / len(leaves)), _BATCH * gates)
                self._wanted = int(np.clip(allowed / expanding * len(leaves), 1, 4 * len(leaves)))
                work += expanding
            has_changed = _back_up(self._tree, order, depth, discount)
            budget.spent += work / (depth * self._step_work)
            self._last_sweep = budget.share - share
            if not (has_changed or len(leaves)):
                return read <= most
        return False

    def _expand(
        self, leaves: np.ndarray, simulation: Simulation, steps: int, gates: float
    ) -> float:
        """Give leaves their children, and count the work. About so many steps are left to those."""
        graph, per_child = self._graph, (3 + _LEAF_ROUNDS) * self._depth * self._step_work / WIDTH
        known, listed, ends = len(graph.states), graph.pairs, graph.listing.ends
        if not graph.expand(leaves, MAX_OUTCOMES, known + int(3 * _BATCH * gates / per_child)):
            self._is_full = True
            return _BATCH * gates
        self._pairs[leaves, 1], self._expanded = _DEAD_END, self._expanded + len(leaves)
        owners = graph.listing.state[listed : graph.pairs]
        self._is_closed = known == len(graph.states) and ends[graph.pairs] - ends[listed] > known
        parents = _adopt(self._tree, owners, listed, known, len(graph.states))
        self._evaluate(parents, simulation, steps)
        transitions = int(ends[graph.pairs] - ends[listed])
        return len(parents) * per_child + 60 * transitions + len(leaves) * self._cases.work

    def _evaluate(self, parents: np.ndarray, simulation: Simulation, steps: int) -> None:
        """Give the newest nodes plans for so many steps, made from their parents', and values."""
        new = slice(len(self._graph.states) - len(parents), len(self._graph.states))
        starts = np.ascontiguousarray(self._network.indicators(self._graph.states.values(new)))
        self._plans[new] = self._plans[parents]
        shorter = simulation._replace(weights=simulation.weights[:steps])
        _plan_leaves(simulation, shorter, starts, self._plans[new], self._values[new], self._rng)


@jit
def _best_first(
    tree: Any, nodes: int, root: int, depth: int, discount: float, wanted: int, most: int
) -> tuple[np.ndarray, np.ndarray, int, int]:
    """Visit nodes by priority, until `wanted` leaves are found or `most` transitions are read.

    It gives the nodes and the leaves in order, the depth of the nearest leaf, and those read.
    """
    rewards, ends, targets, probability, pairs, values = tree
    priority, queued, steps = np.zeros(nodes), np.zeros(nodes), np.zeros(nodes, np.int64)
    order, leaves, costs = np.empty(nodes, np.int64), np.empty(wanted, np.int64), np.empty(0)
    heap, priority[root] = [(-1.0, np.int64(root))], 1.0
    visited, found, nearest, read = 0, 0, depth, 0
    while heap and found < wanted and read <= most:
        node = heapq.heappop(heap)[1]
        first, end, step = pairs[node, 0], pairs[node, 1], steps[node]
        if queued[node] == np.inf or end == _DEAD_END:
            continue
        queued[node], order[visited], visited = np.inf, node, visited + 1
        if end == _LEAF:
            leaves[found], found, nearest = node, found + 1, min(nearest, step)
            continue
        read += ends[end] - ends[first]
        costs = costs if len(costs) >= end - first else np.empty(end - first)
        for pair in range(first, end):
            later = 0.0
            for entry in range(ends[pair], ends[pair + 1]):
                later += probability[entry] * values[targets[entry], depth - step - 1]
            costs[pair - first] = -rewards[pair] - discount * later
        for pair in range(first, end):
            rank, cost = 0, costs[pair - first]
            for other in range(end - first):
                rank += (costs[other] < cost) | ((costs[other] == cost) & (other < pair - first))
            weight = _DECAY * priority[node]
            if rank:
                weight *= (_EXPLORATION if step else 1.0) / rank
            else:
                pairs[node, 2] = pair
            for entry in range(ends[pair], ends[pair + 1] if step + 1 < depth else 0):
                child, share = np.int64(targets[entry]), weight * probability[entry]
                if queued[child] < np.inf:
                    steps[child] = step + 1 if 2 * share > priority[child] else steps[child]
                    priority[child] += share
                    if priority[child] > 1.5 * queued[child]:
                        queued[child] = priority[child]
                        heapq.heappush(heap, (-priority[child], child))
    return order[:visited], leaves[:found], nearest, read


@jit
def _adopt(tree: Any, owners: np.ndarray, first: int, known: int, nodes: int) -> np.ndarray:
    """Enter the pairs from `first` on with their `owners`, and give each new node's parent."""
    _, ends, targets, _, pairs, _ = tree
    parents = np.zeros(nodes - known, np.int64)
    for pair, node in enumerate(owners, first):
        if pairs[node, 1] == _DEAD_END:
            pairs[node, 0] = pairs[node, 2] = pair
        pairs[node, 1] = pair + 1
        for entry in range(ends[pair], ends[pair + 1]):
            if targets[entry] >= known:
                parents[targets[entry] - known] = node
    return parents


@jit
def _plan_leaves(
    whole: Simulation,
    shorter: Simulation,
    starts: np.ndarray,
    plans: np.ndarray,
    values: np.ndarray,
    rng: np.ndarray,
) -> None:
    """Improve each plan, with or without its first step, and enter the sums of its rewards."""
    marginals, weights, size, slots = (
        whole.marginals,
        whole.weights,
        starts.shape[1],
        plans.shape[2],
    )
    depth, returns, others = len(weights), np.empty(WIDTH), np.empty(WIDTH)
    best = np.empty((WIDTH, depth, slots), np.int64)
    unmoved = np.empty((WIDTH, depth, slots), np.int64)
    for first in range(0, len(starts), WIDTH):
        for lane in range(WIDTH):
            leaf = min(first + lane, len(starts) - 1)
            for literal in range(size):
                marginals[0, literal, lane] = starts[leaf, literal]
            for step in range(depth):
                for slot in range(slots):
                    unmoved[lane, step, slot] = plans[leaf, step, slot]
                    best[lane, step, slot] = plans[leaf, min(step + 1, depth - 1), slot]
        score(shorter, best, returns)
        score(shorter, unmoved, others)
        for lane in range(WIDTH):
            if others[lane] > returns[lane]:
                returns[lane] = others[lane]
                copy_steps(best[lane], unmoved[lane], depth)
        improve(shorter, best, returns, np.int64(_LEAF_ROUNDS), rng)
        score(whole, best, returns)
        for lane in range(min(WIDTH, len(starts) - first)):
            copy_steps(plans[first + lane], best[lane], depth)
            for step in range(depth):
                reward = weights[step] * marginals[step + 1, -1, lane]
                values[first + lane, step + 1] = values[first + lane, step] + reward


@jit(fastmath={"nnan"})
def _back_up(tree: Any, order: np.ndarray, depth: int, discount: float) -> bool:
    """V(s, k + 1) ← maxₐ r + γ Σ P V(s′, k) for all k, from the last node to the root.

    It notes the root's best pair, and tells whether any value changed.
    """
    rewards, ends, targets, probability, pairs, values = tree
    best, q_value, has_changed = np.empty(depth), np.empty(depth), False
    for place in range(len(order) - 1, -1, -1):
        node = order[place]
        if pairs[node, 1] <= _LEAF:
            continue
        for left in range(depth):
            best[left] = -np.inf
        for pair in range(pairs[node, 0], pairs[node, 1]):
            for left in range(depth):
                q_value[left] = rewards[pair]
            for entry in range(ends[pair], ends[pair + 1]):
                weight, child = discount * probability[entry], np.uint32(targets[entry])
                for left in range(depth):
                    q_value[left] += weight * values[child, left]
            if place == 0 and q_value[depth - 1] > best[depth - 1]:
                pairs[node, 2] = pair
            for left in range(depth):
                best[left] = max(best[left], q_value[left])
        for left in range(depth):
            has_changed |= values[node, left + 1] != best[left]
            values[node, left + 1] = best[left]
    return has_changed


@jit
def _coverage(tree: Any, root: int, depth: int, rng: np.ndarray) -> float:
    """The share of its steps that the greedy policy takes before it meets a leaf, by sampling."""
    _, ends, targets, probability, pairs, _ = tree
    steps, runs = 0, 64
    for _ in range(runs):
        node = root
        for _ in range(depth):
            if pairs[node, 1] <= _LEAF:
                break
            entry, last, point = ends[pairs[node, 2]], ends[pairs[node, 2] + 1] - 1, uniform(rng)
            while entry < last and point >= probability[entry]:
                point, entry = point - probability[entry], entry + 1
            node, steps = int(targets[entry]), steps + 1
    return steps / (runs * depth)
