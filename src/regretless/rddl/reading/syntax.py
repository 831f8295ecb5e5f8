"""The blocks of an RDDL file, from pyRDDLGym's parser, with the place of each part.

That parser keeps only the last block of each kind, skips unknown characters and records no lines,
so some of its actions are replaced here. Its grammar is left as it is.
"""

import contextlib
import io
import re
import threading
from collections.abc import Callable
from decimal import Decimal
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from regretless.errors import InputError
from regretless.extras import import_extra

MAX_BYTES = 20_000_000
OTHERWISE = "@otherwise"
"""What stands for the rest of a `Discrete`'s probability."""
_PARSING = threading.Lock()
_RESPELLINGS: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"//[^\n]*": "",
    r"\$(?=[A-Za-z][\w-]*+(?!\s*\[))": "",
    r"\b(discount\s*=\s*\d+)(?=\s*;)": r"\1.0",
    r"(?<![\w@?.])(?<!\w-)(\d*\.?\d+[eE][-+]?\d{1,3}|\d+\.)(?![\w.])": (
        lambda number: f"{Decimal(number[0]):.40f}"
    ),
    r"\b(init-state|non-fluents|objects)\s*\{\s*\}\s*;": lambda empty: "\n" * empty[0].count("\n"),
    r"\b(terminate-when\s*\([^;]*\)\s*);": r"\1",
    r"(:\s*)otherwise(?![\w-])": rf"\1{OTHERWISE}",
}
"""From what rddlsim's files and people write to what the grammar takes: no comments, `$object`, a
whole discount, `1e-3`, an empty section, the `;` after `terminate-when`, and a last `otherwise`."""
_SECTIONS = {"init_non_fluent": "non-fluents", "preconds": "action-preconditions"}
_SECTIONS |= {"constraints": "state-action-constraints", "terminals": "termination"}


class Block(NamedTuple):
    kind: str
    """domain, non-fluents or instance."""
    name: str
    sections: dict[str, Any]
    file: Path
    place: str


class Assignment(tuple[Any, Any]):
    """A fluent with its objects, and the value that an instance gives it."""

    place: str


def blocks(file: Path) -> list[Block]:
    """A file's blocks. Each expression, declaration and assignment in them has a `place`."""
    text = _text(file)
    with _PARSING, contextlib.redirect_stdout(io.StringIO()):
        return _parser().parse(file, text)


def _text(file: Path) -> str:
    """A file without its comments, which may be in any encoding."""
    try:
        if file.stat().st_size > MAX_BYTES:
            raise InputError(f"{file}: is larger than the limit of {MAX_BYTES:,} bytes")
        data = file.read_bytes()
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    text = re.sub(r"\r\n?", "\n", data.decode(encoding, "replace")).replace("\xa0", " ")
    for pattern, replacement in _RESPELLINGS.items():
        text = re.sub(pattern, replacement, text)
    return text


class _Parser:
    def __init__(self) -> None:
        module = import_extra("pyRDDLGym.core.parser.parser", "rddl", "RDDL")
        theirs = module.RDDLParser()
        theirs.build(debug=False, write_tables=False, errorlog=module.yacc.NullLogger())
        self.lexer, self.automaton = theirs.lexer._lexer, theirs._parser
        self.keywords: dict[str, str] = theirs.lexer.reserved
        self.automaton.errorfunc = self.lexer.lexerrorf = self.refuse
        self.file, self.found = Path(), list[Block]()
        actions = dict.fromkeys(["rddl", "rddl_block"], self.nothing)
        actions |= dict.fromkeys(["domain_block", "nonfluent_block", "instance_block"], self.block)
        actions |= dict.fromkeys(["domain_list", "nonfluent_list", "instance_list"], self.section)
        actions |= dict.fromkeys(["expr", "cpf_def", "pvar_def", "pvar_inst_def"], self.placed)
        for production in self.automaton.productions:
            if production.name in actions:
                production.callable = partial(actions[production.name], production.callable)

    def parse(self, file: Path, text: str) -> list[Block]:
        self.file, self.found, self.lexer.lineno = file, [], 1
        self.automaton.parse(text, self.lexer, tracking=True)
        return self.found

    def place(self, line: int) -> str:
        return f"{self.file}, line {line}"

    def nothing(self, usual: Any, parts: Any) -> None:
        """The blocks are gathered as they end."""

    def block(self, usual: Any, parts: Any) -> None:
        sections, place = parts[len(parts) - 2], self.place(parts.lineno(1))
        self.found.append(Block(parts[1], parts[2], sections, self.file, place))

    def section(self, usual: Any, parts: Any) -> None:
        if parts[1] and (key := parts[2][0]) in parts[1]:
            name = _SECTIONS.get(key, key.replace("_", "-"))
            raise InputError(f"{self.place(parts.lineno(2))}: the block has {name!r} twice")
        usual(parts)

    def placed(self, usual: Any, parts: Any) -> None:
        usual(parts)
        if isinstance(parts[0], tuple):
            parts[0] = Assignment(parts[0])
        if not hasattr(parts[0], "place"):
            parts[0].place = self.place(parts.lineno(1))

    def refuse(self, token: Any) -> None:
        if token is None:
            raise InputError(f"{self.file}: ends in the middle of a block")
        word, hint = token.value[0] if token.type == "error" else str(token.value), ""
        expected = self.automaton.action[self.automaton.state] if token.type != "error" else ()
        if word in self.keywords and "IDENT" in expected:
            hint = ", which is a reserved word"
        elif "SEMI" in expected and (word[0].isalpha() or word == "}"):
            hint = "; is a ';' or a bracket missing before it?"
        elif 0 < len(expected) <= 12:
            words = [name for name, kind in self.keywords.items() if kind in expected]
            hint = f" in place of {' or '.join(words)}" if words else ""
        raise InputError(f"{self.place(token.lineno)}: did not expect {word!r:.40}{hint}")


_parser = cache(_Parser)
