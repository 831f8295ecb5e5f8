"""`regretless replay`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from regretless.cli.specs import Learners, named_columns, named_specs
from regretless.cli.terminal import (
    AsJson,
    Columns,
    Overwrite,
    Plots,
    Seed,
    SheetName,
    note,
    print_json,
    print_table,
    progress_bar,
)
from regretless.errors import InputError, located
from regretless.experiment.folders import REPORT, VALUES, check_file, check_results, write_results

if TYPE_CHECKING:
    from regretless.bandits.offline.log import Log

LEARNERS = ("auto", "thompson", "klucb", "ucb", "epsilon-greedy")


def command(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="LOG",
            help="A table of arm,reward[,propensity], a Vowpal Wabbit log, or a store of `serve`.",
        ),
    ],
    policies: Annotated[
        list[str] | None,
        typer.Option(
            "--policy",
            metavar="POLICY",
            help="module:function, a saved policy, or a table of its choices. May be repeated.",
        ),
    ] = None,
    features: Annotated[
        list[str] | None,
        typer.Option(
            "--feature",
            metavar="HEADING",
            help="A column known before the decision, or a pattern: 'user_*'. May be repeated.",
        ),
    ] = None,
    learners: Learners = None,
    steps: Annotated[
        int | None,
        typer.Option(min=1, help="Decisions to replay.  [default: as many as any learner can]"),
    ] = None,
    repetitions: Annotated[
        int | None,
        typer.Option(min=2, max=10**5, help="Runs of each learner.  [default: by the log's size]"),
    ] = None,
    exact_names: Annotated[
        bool, typer.Option("--exact-names", help="Accept arms that differ only in case or spaces.")
    ] = False,
    min_propensity: Annotated[
        float | None,
        typer.Option(metavar="P", help="A probability that every arm had in every decision."),
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Teach the log to one learner, and save it.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write a report there.")] = None,
    plots: Plots = None,
    overwrite: Overwrite = False,
    columns: Columns = None,
    sheet: SheetName = None,
    seed: Seed = 1,
    as_json: AsJson = False,
) -> None:
    """Estimate from logged decisions what other policies and learners would have earned."""
    inputs = [file, *map(Path, policies or ())]
    if out:
        check_results(out, "replay", overwrite, inputs)
    elif plots:
        raise InputError("--plots: give --out, the folder to write them to")
    if save:
        check_file(save, overwrite, inputs)

    from regretless.bandits.offline.training import takes_context
    from regretless.formats.logs import listed, read_log_file
    from regretless.report.replay import Replay

    specs = named_specs(learners or (() if policies else LEARNERS))
    if save and learners and len(specs) != 1:
        raise InputError(f"--save: takes one --learner, not {len(specs)}")
    given = {text: _policy(text) for text in policies or ()}
    wanted = any(callable(one) or takes_context(one) for one in given.values())
    named = named_columns(columns)
    read = read_log_file(file, features or (), named, sheet, exact_names, min_propensity, wanted)
    for name, spec in specs.items():
        if read.undeclared and takes_context(spec):
            raise InputError(
                f"learner {name!r}: learns from features; of {listed(read.undeclared)}, name with "
                "--feature those known before each decision, or give --feature '*' if all were"
            )
    log, given = read.log, read.policies | given
    replay = Replay(read, {}, {}, {}, steps or log.replay_steps)
    with progress_bar(file.name) as progress:
        for number, name in enumerate([*given, *specs]):
            progress(number, len(given) + len(specs))
            if number < len(given):
                with located(f"policy {name!r}"):
                    replay.policies[name] = _evaluated(log, given[name], seed)
                continue
            values = replay.taught if log.needs_rows(specs[name]) else replay.replayed
            with located(f"learner {name!r}"):
                values[name] = log.replay(
                    specs[name], steps=replay.steps, repetitions=repetitions, seed=seed
                )
        if save:
            with located("--save"):
                trained = log.train(next(iter(specs.values())) if learners else "auto")
                save.parent.mkdir(parents=True, exist_ok=True)
                trained.save(save)
    if out:
        page = replay.page(file.name)
        write_results(out, VALUES, replay.rows(), replay.summary())
        page.publish(out, plots)

    if as_json:
        print_json(replay.summary())
    else:
        note(f"{file.name}: {read.description}")
        print(replay.size(), end="\n\n")
        for table in replay.tables():
            print_table(*table)
            print()
        print(*replay.conclusions(), sep="\n")
        for line in replay.notes():
            note(line)
    for warning in replay.warnings():
        note(f"warning: {warning}")
    if save:
        note(f"Saved {trained!r} as {save}.{' Its rewards are minus the costs.' * log.costs}")
        if read.undeclared:
            note("It has learnt from no column but the arm and the reward; --feature names others.")
    if out:
        note(f"Report: {out / REPORT}")


def _policy(text: str) -> Any:
    """A user's function, a saved policy, or the path of a table."""
    import zipfile

    from regretless import load
    from regretless.bandits.registry import POLICIES
    from regretless.bandits.runtime.live import LivePolicy

    path = Path(text)
    if ":" in text and not path.exists():
        sys.path.append(str(Path.cwd()))
        with located("--policy"):
            return POLICIES[text]
    if text in POLICIES and not path.exists():
        raise InputError(f"--policy: {text!r} is a kind of learner; give --learner {text}")
    if path.suffix.lower() == ".xlsx" or not (path.suffix == ".npz" or zipfile.is_zipfile(path)):
        return path
    if not isinstance(policy := load(path), LivePolicy):
        raise InputError(f"{path}: is an agent for MDPs, not a bandit policy")
    return policy


def _evaluated(log: "Log", policy: Any, seed: int) -> Any:
    from regretless.formats.logs import read_policy

    return log.evaluate(read_policy(policy, log) if isinstance(policy, Path) else policy, seed=seed)
