"""Arithmetic circuits: sums and products of real inputs, their gradients and their interpreter.

Nearly every instruction is a·b + c on `WIDTH` lanes, which is one vector instruction.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from regretless.compiled import jit
from regretless.rddl.tape import CODES, MULTIPLY_ADD, apply

WIDTH = 8
ZERO, ONE = 0, 1
CALL = max(CODES.values()) + 1
"""An operation: run the machine code whose address has the two arguments as its halves."""
_intrinsic: Any = intrinsic
_STEP = 1e-4
"""Of the central difference that stands for a function's derivative."""


class Program(NamedTuple):
    """Rows of an operation, a target and three arguments, on registers that begin with inputs."""

    code: np.ndarray
    registers: np.ndarray
    outputs: np.ndarray


class Circuit:
    """Gates, which are numbers, with constants folded and equal gates shared."""

    def __init__(self) -> None:
        self._gates: list[tuple[int, int, int, int] | None] = []
        self._values: dict[int, float] = {}
        self._known: dict[Any, int] = {}
        self.constant(0), self.constant(1)

    def input(self) -> int:
        self._gates.append(None)
        return len(self._gates) - 1

    def constant(self, value: float) -> int:
        if value not in self._known:
            self._known[value] = gate = self.input()
            self._values[gate] = value
        return self._known[value]

    def multiply_add(self, a: int, b: int, c: int = ZERO) -> int:
        (a, b), values = sorted((a, b)), self._values
        if a == ZERO:
            return c
        if a in values and b in values:
            if c in values:
                return self.constant(values[a] * values[b] + values[c])
            a, b = ONE, self.constant(values[a] * values[b])
        return b if (a, c) == (ONE, ZERO) else self._gate(MULTIPLY_ADD, a, b, c)

    def add(self, a: int, b: int, weight: float = 1.0) -> int:
        """a + weight·b."""
        return self.multiply_add(self.constant(weight), b, a)

    def complement(self, a: int) -> int:
        gate = self._gates[a]
        if gate and gate[0] == MULTIPLY_ADD and gate[3] == ONE and self.constant(-1) in gate[1:3]:
            return gate[1] + gate[2] - self.constant(-1)
        return self.add(ONE, a, -1)

    def function(self, name: str, a: int, b: int = ZERO) -> int:
        return self._gate(CODES[name], a, b, ZERO)

    def gradient(self, seeds: Mapping[int, int], inputs: Sequence[int]) -> list[int]:
        """The derivatives of Σ gate·seed by some inputs, in reverse mode."""
        varying = set(inputs)
        for number, gate in enumerate(self._gates):
            if gate and varying.intersection(gate[1:]):
                varying.add(number)
        adjoints = dict(seeds)
        for number in sorted(varying, reverse=True):
            if (gate := self._gates[number]) and number in adjoints:
                for place, argument in enumerate(gate[1:]):
                    if argument in varying:
                        slope, known = self._slope(gate, place), adjoints.get(argument, ZERO)
                        adjoints[argument] = self.multiply_add(adjoints[number], slope, known)
        return [adjoints.get(number, ZERO) for number in inputs]

    def program(self, inputs: Sequence[int], outputs: Sequence[int]) -> Program:
        """The gates that the outputs need. Registers are reused, to stay in the nearest cache."""
        last_use = dict.fromkeys(outputs, len(self._gates))
        for number in range(len(self._gates) - 1, -1, -1):
            if number in last_use and (gate := self._gates[number]):
                for argument in gate[1:]:
                    last_use.setdefault(argument, number)
        constants = [number for number in self._values if number in last_use]
        place = {number: register for register, number in enumerate([*inputs, *constants])}
        code, free, count = [], [], len(place)
        for number in sorted(last_use):
            if gate := self._gates[number]:
                ending = {n for n in gate[1:] if last_use[n] == number and self._gates[n]}
                free += [place[argument] for argument in sorted(ending)]
                place[number], count = (free.pop(), count) if free else (count, count + 1)
                code.append((gate[0], place[number], *(place[n] for n in gate[1:])))
        registers = aligned(count)
        for number in constants:
            registers[place[number]] = self._values[number]
        rows = np.array(code, np.uint32).reshape(-1, 5)
        return Program(rows, registers, np.array([place[n] for n in outputs], np.uint32))

    def _slope(self, gate: tuple[int, int, int, int], place: int) -> int:
        if gate[0] == MULTIPLY_ADD:
            return (gate[2], gate[1], ONE)[place]
        slope = ZERO
        for step in _STEP, -_STEP:
            arguments = list(gate[1:])
            arguments[place] = self.add(arguments[place], ONE, step)
            slope = self.add(slope, self._gate(gate[0], *arguments), 0.5 / step)
        return slope

    def _gate(self, operation: int, a: int, b: int, c: int) -> int:
        number = self._known.setdefault((operation, a, b, c), len(self._gates))
        if number == len(self._gates):
            self._gates.append((operation, a, b, c))
        return number


def aligned(*shape: int) -> np.ndarray:
    """Zeros with a last axis of lanes, each row of which lies in one cache line."""
    size = int(np.prod(shape)) * WIDTH
    space = np.zeros(size + WIDTH)
    skipped = -space.ctypes.data // space.itemsize % WIDTH
    return space[skipped : skipped + size].reshape(*shape, WIDTH)


def _row(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    rows = builder.bitcast(data, ir.VectorType(ir.DoubleType(), WIDTH).as_pointer())
    return builder.gep(rows, [index])


@_intrinsic
def _multiply_add(_: Any, registers: Any, to: Any, a: Any, b: Any, c: Any) -> Any:
    """Row `to` becomes a·b + c. Numba leaves a loop this short unvectorised."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        target, *rows = (_row(context, builder, registers, given[0], n) for n in given[1:])
        x, y, z = (builder.load(row, align=8) for row in rows)
        builder.store(builder.fadd(builder.fmul(x, y), z), target, align=8)

    return types.void(registers, *[types.int64] * 4), generate


@_intrinsic
def copy_row(_: Any, target: Any, to: Any, source: Any, row: Any) -> Any:
    """Copy one row of lanes. Rows are counted across all the other axes."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        lanes = builder.load(_row(context, builder, source, *given[2:]), align=8)
        builder.store(lanes, _row(context, builder, target, *given[:2]), align=8)

    return types.void(target, types.int64, source, types.int64), generate


@_intrinsic
def copy_probabilities(_: Any, target: Any, to: Any, source: Any, row: Any) -> Any:
    """The same, held to [0, 1], and with 0 for what is negligible."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        lanes = builder.load(_row(context, builder, source, *given[2:]), align=8)
        least, zero, one = (lanes.type([value] * WIDTH) for value in (1e-100, 0.0, 1.0))
        lanes = builder.select(builder.fcmp_ordered(">", lanes, least), lanes, zero)
        lanes = builder.select(builder.fcmp_ordered("<", lanes, one), lanes, one)
        builder.store(lanes, _row(context, builder, target, *given[:2]), align=8)

    return types.void(target, types.int64, source, types.int64), generate


@_intrinsic
def _call(_: Any, address: Any, registers: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        first = _row(context, builder, registers, given[1], ir.IntType(64)(0))
        kind = ir.FunctionType(ir.VoidType(), [first.type])
        builder.call(builder.inttoptr(given[0], kind.as_pointer()), [first])

    return types.void(types.int64, registers), generate


@jit
def evaluate(code: np.ndarray, registers: np.ndarray) -> None:
    """Carry out a program. A function with no finite value gives 0."""
    for row in range(len(code)):
        operation, to, a, b = code[row, 0], code[row, 1], code[row, 2], code[row, 3]
        if operation == MULTIPLY_ADD:
            _multiply_add(registers, to, a, b, code[row, 4])
        elif operation == CALL:
            _call(np.int64(a) << 32 | np.int64(b), registers)
        else:
            for lane in range(WIDTH):
                value = apply(np.int64(operation), registers[a, lane], registers[b, lane])
                registers[to, lane] = value if np.isfinite(value) else 0.0
