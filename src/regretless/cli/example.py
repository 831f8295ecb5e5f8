"""`regretless example`."""

import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from regretless.cli.terminal import Overwrite, note
from regretless.errors import unknown
from regretless.experiment.folders import check_file


class Example(NamedTuple):
    command: str
    about: str

    @property
    def files(self) -> list[str]:
        endings = ".toml", ".csv", ".gpkg", ".xlsx"
        return [word for word in self.command.split() if word.endswith(endings)]


EXAMPLES = {
    "spectrum": Example("run spectrum.toml", "Ten bandit learners on nine radio channels."),
    "spectrum-hard": Example("run spectrum-hard.toml", "The same, on channels close together."),
    "spectrum-gaussian": Example("run spectrum-gaussian.toml", "The same, on Gaussian arms."),
    "spectrum-mixed": Example("run spectrum-mixed.toml", "The same, on arms of three laws."),
    "switching": Example("run switching.toml", "Channels that switch, drift or are misread."),
    "contextual": Example(
        "run contextual.toml", "Learners that see features, and one that does not."
    ),
    "radios": Example("run radios.toml", "Several radios that share a band."),
    "thesis": Example("run thesis.toml", "DBN-E³ and MBIE on six invaded rivers."),
    "riverswim": Example("run riverswim.toml", "Tabular learners on RiverSwim and SixArms."),
    "tetris": Example("run tetris.toml", "Tabular learners beside the optimum of Tetris."),
    "sysadmin": Example("run sysadmin.toml", "Factored learners on networks of machines."),
    "factored": Example("run factored.toml", "A factored MDP of your own, written in TOML."),
    "rddl": Example("run rddl.toml", "Learners on a planning competition's problem."),
    "machine": Example("solve machine.csv --discount 0.95", "When to replace a machine, exactly."),
    "creek": Example(
        "plan creek.csv --rates creek-rates.toml --budget 6", "Treat a river under a budget."
    ),
    "willow": Example(
        "plan willow.gpkg --surveys willow-surveys.xlsx --rates willow-rates.toml "
        "--species knotweed --currency EUR --habitat-length 0.2 --budget 15000",
        "Learn a river's rates from its surveys, and map the plan.",
    ),
    "band": Example("channels band.csv --width 200k", "Replay learners on a recorded band."),
    "clicks": Example("replay clicks.csv", "Judge policies by a log of decisions."),
}


def command(
    name: Annotated[str | None, typer.Argument(help="Leave it out to list the examples.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the files go.")] = Path(),
    overwrite: Overwrite = False,
) -> None:
    """Write an example's files, and print the command that runs it."""
    from regretless.archive import replacing

    source = files("regretless_examples")
    if name is None:
        for known, entry in EXAMPLES.items():
            print(f"{known:<20}{entry.about}")
        return
    if (example := EXAMPLES.get(Path(name).stem)) is None:
        raise unknown("example", name, EXAMPLES)
    contents = {out / file: (source / file).read_bytes() for file in example.files}
    for path, content in contents.items():
        check_file(path, overwrite or (path.is_file() and path.read_bytes() == content))
    out.mkdir(parents=True, exist_ok=True)
    for path, content in contents.items():
        with replacing(path) as draft:
            draft.write_bytes(content)
    note(f"Wrote {', '.join(map(str, contents))}. Next:")
    words = (str(out / word) if word in example.files else word for word in example.command.split())
    print(shlex.join(["regretless", *words]))
