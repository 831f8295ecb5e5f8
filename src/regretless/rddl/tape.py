"""Expressions as a flat list of instructions, and the interpreters that run it.

A model is data, so one compiled interpreter serves every instance. Each instruction is applied to
a row of `LANES` cases at once, which spreads the cost of decoding it and fills vector registers.
"""

from collections.abc import Sequence

import numpy as np

from regretless.compiled import jit
from regretless.rddl.expressions import FUNCTIONS, Graph, Op

LANES = 64
_CHAIN = 8
MULTIPLY_ADD, SELECT, AT_MOST, EQUAL, OR = range(5)
DIVIDE, MIN, MAX, POWER, FLOOR, ROUND, EXP, LOG, SIN, ATAN = range(5, 5 + len(FUNCTIONS))
CODES = dict(zip(FUNCTIONS, range(DIVIDE, ATAN + 1), strict=True))


class Tape:
    """The instructions that compute some expressions from the leaves given as `inputs`.

    The inputs have the first registers. A row of `code` is an operation, its target register and
    three arguments. Each row has a register of its own, unless the tape is `compact`: that one
    reuses registers, so as to stay in the processor's cache.
    """

    def __init__(
        self, graph: Graph, inputs: Sequence[int], outputs: Sequence[int], *, compact: bool = False
    ) -> None:
        place = {node: register for register, node in enumerate(inputs)}
        initial = [0.0] * len(inputs)
        constants: dict[float, int] = {}
        code: list[tuple[int, ...]] = []

        def constant(value: float) -> int:
            if value not in constants:
                constants[value] = len(initial)
                initial.append(value)
            return constants[value]

        zero = constant(0.0)

        def emit(operation: int, *arguments: int) -> int:
            code.append((operation, len(initial), *arguments, zero, zero)[:5])
            initial.append(0.0)
            return len(initial) - 1

        def chain(operation: int, terms: list[tuple[int, ...]], start: int | None = None) -> int:
            """A sum from `start`, or else a product or a disjunction. A long one goes by halves."""
            if (half := len(terms) // 2) > _CHAIN:
                left = chain(operation, terms[:half], start)
                right = chain(operation, terms[half:], start if start is None else zero)
                return emit(operation, left, *[constant(1.0)] * (start is not None), right)
            result = terms.pop()[0] if start is None else start
            for term in terms:
                result = emit(operation, *term, result)
            return result

        for node in graph.below(outputs):
            op, detail = graph.op[node], graph.detail[node]
            given = [place[argument] for argument in graph.arguments[node]]
            if op in (Op.LITERAL, Op.INPUT):
                result = place[node]
            elif op is Op.CONSTANT:
                result = constant(detail)
            elif op is Op.SUM:
                terms = zip(given, map(constant, detail[1]), strict=True)
                result = chain(MULTIPLY_ADD, list(terms), constant(detail[0]))
            elif op in (Op.PRODUCT, Op.AND, Op.OR):
                result = chain(OR if op is Op.OR else MULTIPLY_ADD, [(own,) for own in given])
            elif op is Op.FUNCTION:
                result = emit(CODES[detail], *given)
            else:
                result = emit({Op.IF: SELECT, Op.AT_MOST_ZERO: AT_MOST}.get(op, EQUAL), *given)
            place[node] = result
        results = [place[node] for node in outputs]
        if compact:
            code, initial, results = _compacted(code, initial, results)
        self.code = np.array(code, np.int32).reshape(-1, 5)
        self.initial = np.array(initial)
        self.inputs, self._spare = len(inputs), list[np.ndarray]()
        """Registers that no call is using, so that several threads can call at once."""
        self.outputs = np.array(results, np.int64)

    def registers(self) -> np.ndarray:
        """[register, lane], with the constants in place."""
        return np.repeat(self.initial[:, None], LANES, axis=1)

    def assign(self, inputs: slice, values: np.ndarray) -> None:
        """Fix the last inputs, which calls then leave out."""
        self.initial[inputs] = values
        for registers in self._spare:
            registers[inputs] = values[:, None]

    def __call__(self, inputs: np.ndarray, shared: np.ndarray | None = None) -> np.ndarray:
        """[case, output] from [case, input], and any further inputs that all cases share."""
        results = np.empty((len(inputs), len(self.outputs)))
        given = np.ascontiguousarray(inputs, np.float64)
        try:
            registers = self._spare.pop()
        except IndexError:
            registers = self.registers()
        if shared is not None:
            registers[given.shape[1] : given.shape[1] + len(shared)] = shared[:, None]
        _run_cases(self.code, registers, given, self.outputs, results)
        self._spare.append(registers)
        return results


def _compacted(
    code: list[tuple[int, ...]], initial: list[float], outputs: list[int]
) -> tuple[list[tuple[int, ...]], list[float], list[int]]:
    """The same program in depth-first order, with a register free again after its last use."""
    rows, ordered = {row[1]: row for row in code}, []
    fixed = [register for register in range(len(initial)) if register not in rows]
    waiting = [(register, False) for register in reversed(outputs)]
    while waiting:
        register, is_ready = waiting.pop()
        if is_ready:
            ordered.append(rows.pop(register))
        elif register in rows:
            waiting += [(register, True), *((argument, False) for argument in rows[register][2:])]
    last = {argument: row[1] for row in ordered for argument in row[2:]}
    last |= dict.fromkeys([*fixed, *outputs], -1)
    new, values = {old: n for n, old in enumerate(fixed)}, [initial[old] for old in fixed]
    free: list[int] = []
    for _, target, *arguments in ordered:
        if not free:
            free.append(len(values))
            values.append(0.0)
        new[target] = free.pop()  # never an argument's, since overlap stops vector instructions
        free += [new[argument] for argument in set(arguments) if last[argument] == target]
    code = [(row[0], *(new[register] for register in row[1:])) for row in ordered]
    return code, values, [new[register] for register in outputs]


@jit
def apply(operation: int, a: float, b: float) -> float:
    """One of the functions, on one or two numbers."""
    if operation == DIVIDE:
        return a / b
    if operation == MIN:
        return min(a, b)
    if operation == MAX:
        return max(a, b)
    if operation == POWER:
        return a**b
    if operation == FLOOR:
        return np.floor(a)
    if operation == ROUND:
        return np.rint(a)
    if operation == EXP:
        return np.exp(a)
    if operation == LOG:
        return np.log(a)
    return np.sin(a) if operation == SIN else np.arctan(a)


@jit
def run(code: np.ndarray, registers: np.ndarray) -> None:
    """Carry out the instructions in every lane."""
    r, lanes = registers, registers.shape[1]
    for row in range(len(code)):
        operation, to = np.int64(code[row, 0]), np.uint32(code[row, 1])
        a, b, c = np.uint32(code[row, 2]), np.uint32(code[row, 3]), np.uint32(code[row, 4])
        if operation == MULTIPLY_ADD:
            for lane in range(lanes):
                r[to, lane] = r[a, lane] * r[b, lane] + r[c, lane]
        elif operation == SELECT:
            for lane in range(lanes):
                then, otherwise = r[b, lane], r[c, lane]
                r[to, lane] = then if r[a, lane] else otherwise
        elif operation in (OR, MAX):
            for lane in range(lanes):
                left, right = r[a, lane], r[b, lane]
                r[to, lane] = left if left > right else right
        elif operation == EQUAL:
            for lane in range(lanes):
                r[to, lane] = r[a, lane] == 0
        elif operation == AT_MOST:
            for lane in range(lanes):
                r[to, lane] = r[a, lane] <= 0
        else:
            for lane in range(lanes):
                r[to, lane] = apply(operation, r[a, lane], r[b, lane])


@jit
def _run_cases(
    code: np.ndarray,
    registers: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
    results: np.ndarray,
) -> None:
    for first in range(0, len(inputs), LANES):
        used = min(LANES, len(inputs) - first)
        for register in range(inputs.shape[1]):
            for lane in range(used):
                registers[register, lane] = inputs[first + lane, register]
        run(code, registers)
        for column in range(len(outputs)):
            for lane in range(used):
                results[first + lane, column] = registers[outputs[column], lane]


@jit
def run_on_intervals(code: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    """Bounds on every register from bounds on the inputs. They are exact where the inputs are."""
    for row in range(len(code)):
        low[code[row, 1]], high[code[row, 1]] = interval(code, row, low, high)


@jit(forceinline=True, no_cpython_wrapper=True)
def interval(code: np.ndarray, row: int, low: np.ndarray, high: np.ndarray) -> tuple[float, float]:
    """Bounds on one instruction's result."""
    operation = np.int64(code[row, 0])
    a, b, c = np.uint32(code[row, 2]), np.uint32(code[row, 3]), np.uint32(code[row, 4])
    least, most = -np.inf, np.inf
    if operation == MULTIPLY_ADD:
        w, x, y, z = low[a] * low[b], low[a] * high[b], high[a] * low[b], high[a] * high[b]
        if not np.isnan(w + x + y + z):
            least = min(min(w, x), min(y, z)) + low[c]
            most = max(max(w, x), max(y, z)) + high[c]
    elif operation == SELECT:
        if low[a] > 0:
            c = b
        elif high[a] <= 0:
            b = c
        least, most = min(low[b], low[c]), max(high[b], high[c])
    elif operation in (OR, MAX):
        least, most = max(low[a], low[b]), max(high[a], high[b])
    elif operation == EQUAL:
        least, most = 1.0 * (low[a] == 0 == high[a]), 1.0 * (low[a] <= 0 <= high[a])
    elif operation == AT_MOST:
        least, most = 1.0 * (high[a] <= 0), 1.0 * (low[a] <= 0)
    elif low[a] == high[a] and low[b] == high[b]:
        least = most = apply(operation, low[a], low[b])
    elif operation == SIN:
        least, most = -1.0, 1.0
    elif operation != POWER and not (operation == DIVIDE and low[b] <= 0 <= high[b]):
        w, x = apply(operation, low[a], low[b]), apply(operation, low[a], high[b])
        y, z = apply(operation, high[a], low[b]), apply(operation, high[a], high[b])
        if not np.isnan(w + x + y + z):  # it is monotone in each argument
            least, most = min(min(w, x), min(y, z)), max(max(w, x), max(y, z))
    return least, most
