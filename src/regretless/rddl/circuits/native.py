"""A circuit's program in machine code, through the LLVM that Numba brings.

Each stretch of arithmetic becomes one function on the registers, and one row of the program that
calls it. Only the numbers of registers and the values of constants reach the compiler.
"""

import struct
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
from llvmlite import binding

from regretless.rddl.circuits.circuit import CALL, WIDTH, Program, aligned
from regretless.rddl.tape import MAX, MIN, MULTIPLY_ADD

MAX_COMPILED = 12_000
"""The rows of a program that are compiled. Any further ones are interpreted."""
_STRETCH = 200
"""The rows of a function. Compiling takes more than linear time in them."""
_INTERPRETED = 7
_ROW = f"<{WIDTH} x double>"


class NativeProgram:
    """A program whose first `inputs` registers are given, with the code that stands for it."""

    def __init__(self, program: Program, inputs: int) -> None:
        self.program, self._inputs = program, inputs
        self._engine, self._code = _compiled(program, inputs)
        self.work = len(program.code) + _INTERPRETED * len(self._code)
        """About how long a run takes, in compiled rows."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Addresses hold only in this process, so a copy is compiled anew."""
        return NativeProgram, (self.program, self._inputs)

    def registers(self) -> np.ndarray:
        """New registers, with the constants in place."""
        registers = aligned(len(self.program.registers))
        registers[:] = self.program.registers
        return registers

    def on(self, registers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The code, the registers and the outputs, for as long as this object lives."""
        return self._code, registers, self.program.outputs


def _compiled(program: Program, inputs: int) -> tuple[Any, np.ndarray]:
    """The owner of the machine code, and rows that call it."""
    rows, module = program.code.tolist(), list[str]()
    fixed = set(range(inputs, len(program.registers))) - {row[1] for row in rows}
    constants = {register: float(program.registers[register, 0]) for register in fixed}
    needed, pieces = set(program.outputs.tolist()), list[Any]()
    for stretch in reversed(list(_stretches(rows))):
        if len(stretch) > 1:
            name = f"stretch{len(pieces)}"
            module += _function(name, stretch, needed, constants)
        pieces.append(name if len(stretch) > 1 else stretch[0])
        for _, target, *arguments in reversed(stretch):
            needed.discard(target)
            needed.update(arguments)
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), opt=1, jit=True
    )
    engine = binding.create_mcjit_compiler(binding.parse_assembly("\n".join(module)), machine)
    engine.finalize_object()
    code = [
        [CALL, 0, *divmod(engine.get_function_address(piece), 2**32), 0]
        if isinstance(piece, str)
        else piece
        for piece in reversed(pieces)
    ]
    return engine, np.array(code, np.uint32).reshape(-1, 5)


def _stretches(rows: list[list[int]]) -> Iterator[list[list[int]]]:
    """Runs of rows to compile, and alone each row that is not."""
    runs = groupby(rows[:MAX_COMPILED], lambda row: row[0] in (MULTIPLY_ADD, MIN, MAX))
    for is_arithmetic, group in runs:
        run, length = list(group), _STRETCH if is_arithmetic else 1
        yield from (run[start : start + length] for start in range(0, len(run), length))
    yield from ([row] for row in rows[MAX_COMPILED:])


def _function(
    name: str, rows: list[list[int]], needed: set[int], constants: dict[int, float]
) -> list[str]:
    """The lines of a function that carries out the rows, and stores the results that are `needed`.

    They are LLVM's assembly, which is several times as quick to write as llvmlite's objects.
    """
    lines, values = [f"define void @{name}({_ROW}* %registers) {{"], dict[int, str]()
    last = {row[1]: place for place, row in enumerate(rows)}

    def emit(instruction: str) -> str:
        lines.append(f"%v{len(lines)} = {instruction}")
        return f"%v{len(lines) - 1}"

    def address(register: int) -> str:
        return f"{_ROW}* " + emit(f"getelementptr {_ROW}, {_ROW}* %registers, i64 {register}")

    def value(register: int) -> str:
        if register in constants:
            lane = f"double 0x{struct.pack('>d', constants[register]).hex()}"
            return f"<{', '.join([lane] * WIDTH)}>"
        if register not in values:
            values[register] = emit(f"load {_ROW}, {address(register)}, align 8")
        return values[register]

    for place, (operation, target, a, b, c) in enumerate(rows):
        x, y = value(a), value(b)
        if operation == MULTIPLY_ADD:
            result = emit(f"fmul {_ROW} {x}, {y}")
            result = result if constants.get(c) == 0 else emit(f"fadd {_ROW} {result}, {value(c)}")
        else:
            is_first = emit(f"fcmp {'olt' if operation == MIN else 'ogt'} {_ROW} {x}, {y}")
            result = emit(f"select <{WIDTH} x i1> {is_first}, {_ROW} {x}, {_ROW} {y}")
        values[target] = result
        if target in needed and last[target] == place:
            lines.append(f"store {_ROW} {result}, {address(target)}, align 8")
    return [*lines, "ret void", "}"]
