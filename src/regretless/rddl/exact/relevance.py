"""The variables of a state that can no longer affect any reward, such as those of a road behind.

Bounds on every literal, for all time to come, are widened from the state until a step keeps within
them. A variable is relevant if the reward, a constraint or a relevant variable reads it within
those bounds. States that differ only in the others have the same values and the same best actions.
"""

from typing import Any

import numpy as np

from regretless.compiled import jit
from regretless.rddl.tape import MULTIPLY_ADD, OR, SELECT, run_on_intervals


@jit
def forget(program: Any, layout: np.ndarray, key: np.ndarray) -> int:
    """Give the irrelevant variables of a packed state their first value; count the instructions.

    The program's outputs are the probabilities of the state literals, and then three that matter.
    """
    code, low, high, outputs, owners = program
    size, work, widened = len(owners), 0, True
    for v in range(len(layout)):
        value = key[layout[v, 0]] >> layout[v, 1] & layout[v, 2]
        for other in range(layout[v, 4], layout[v, 5]):
            literal = layout[v, 3] + other - layout[v, 4]
            low[literal] = high[literal] = value == other
    while widened:
        run_on_intervals(code, low, high)
        work, widened = work + len(code) + size, False
        for literal in range(size):
            least, most = low[outputs[literal]], high[outputs[literal]]
            if (low[literal] > 0 and not least >= 1) or (high[literal] < 1 and not most <= 0):
                low[literal], high[literal], widened = 0.0, 1.0, True

    needed, relevant = np.zeros(len(low), np.bool_), np.zeros(len(layout), np.bool_)
    for output in range(size, size + 3):
        needed[outputs[output]] = True
    grown = True
    while grown:
        work, grown = work + len(code) + size, False
        for row in range(len(code) - 1, -1, -1):
            operation, a, b, c = code[row, 0], code[row, 2], code[row, 3], code[row, 4]
            if not needed[code[row, 1]]:
                continue
            if operation == SELECT and low[a] == high[a]:
                b = c = b if low[a] else c
            elif operation == MULTIPLY_ADD and low[a] == 0 == high[a]:
                b = a
            elif operation == MULTIPLY_ADD and low[b] == 0 == high[b]:
                a = b
            elif operation == OR and (low[a] > 0 or low[b] > 0):
                a = b = a if low[a] > 0 else b
            needed[a] = needed[b] = needed[c] = True
        for literal in range(size):
            relevant[owners[literal]] |= needed[literal]
        for literal in range(size):
            if relevant[owners[literal]] and not needed[outputs[literal]]:
                needed[outputs[literal]] = grown = True
    for v in range(len(layout)):
        if not relevant[v]:
            key[layout[v, 0]] &= ~(layout[v, 2] << layout[v, 1])
    return work
