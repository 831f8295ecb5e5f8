"""`regretless channels`."""

import sys
from contextlib import nullcontext
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from regretless.cli.pipe import Pipe
from regretless.cli.specs import Learners, named_specs
from regretless.cli.terminal import (
    AsJson,
    Out,
    Overwrite,
    Plots,
    Seed,
    note,
    print_json,
    print_table,
    progress_bar,
    result_folder,
)
from regretless.errors import InputError
from regretless.experiment.folders import CHANNELS, REPORT, check_results, write_results

if TYPE_CHECKING:
    from regretless.spectrum.replay import ChannelReplay

LEARNERS = ("auto", "thompson", "klucb", "glr-klucb", "sliding-ucb", "discounted-thompson")
MOST_CHANNELS_SHOWN, BEST_CHANNELS_SHOWN = 32, 10


def command(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="SWEEP",
            help="A CSV file of rtl_power, hackrf_sweep or soapy_power, which may be gzipped; "
            "or - to follow one live on standard input.",
        ),
    ],
    width: Annotated[
        str | None,
        typer.Option(metavar="HZ", help="A channel's width, such as 200k.  [default: one bin]"),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="DB", help="Busy above this level.  [default: from the noise floor]"),
    ] = None,
    learners: Learners = None,
    repetitions: Annotated[
        int | None,
        typer.Option(min=2, max=10**5, help="Runs of each learner.  [default: by the file's size]"),
    ] = None,
    seed: Seed = 1,
    out: Out = None,
    plots: Plots = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Rank the channels of a spectrum recording, and replay learners on them."""
    is_live = str(file) == "-"
    if is_live and sys.stdin.isatty():
        raise InputError(
            "pipe a recorder in, as in: rtl_power -f 868M:870M:25k | regretless channels -"
        )
    name = f"live-{datetime.now():%Y%m%d-%H%M%S}" if is_live else file.name
    folder = result_folder(out, Path(name))
    check_results(folder, "channels", overwrite, [file])

    # From here until the report is written, a signal to stop only ends a live stream.
    with Pipe() if is_live else nullcontext() as pipe:
        from regretless.cli.live_channels import follow
        from regretless.formats.occupancy import check_threshold, read_occupancy
        from regretless.report import channels as report
        from regretless.spectrum.band import parse_hertz
        from regretless.spectrum.replay import replay_channels

        specs, failure = named_specs(learners or LEARNERS), None
        if pipe:
            check_threshold(threshold)
            hertz = None if width is None else parse_hertz(width)
            output = sys.stderr if as_json else sys.stdout
            occupancy, failure = follow(pipe, hertz, threshold, specs, seed, output)
        else:
            with progress_bar(f"Reading {name}") as progress:
                occupancy = read_occupancy(file, width, threshold, progress)
        with progress_bar("Replaying") as progress:
            replay = replay_channels(occupancy, specs, repetitions, seed, progress)
        summary = report.summary(replay)
        summary["seed"] = seed
        channels = summary["channels"]
        table = list(channels[0]), (row.values() for row in channels)
        page = report.channels_page(name, replay)
        write_results(folder, CHANNELS, table, summary)
        page.publish(folder, plots)

    if as_json:
        print_json(summary)
    else:
        _print_tables(replay)
    for warning in summary["warnings"]:
        note(f"warning: {warning}")
    note(f"Report: {folder / REPORT}")
    if failure:
        raise failure


def _print_tables(replay: "ChannelReplay") -> None:
    from regretless.report import channels as report

    occupancy = replay.occupancy
    few = occupancy.sweeps.band.channels <= MOST_CHANNELS_SHOWN
    shown = MOST_CHANNELS_SHOWN if few else BEST_CHANNELS_SHOWN
    print(report.overview(occupancy), end="\n\n")
    print_table(*report.ranking_table(occupancy, shown))
    print(report.ranking_note(occupancy, shown), end="\n\n")
    print_table(*report.learner_table(replay))
    print(report.learner_note(replay))
