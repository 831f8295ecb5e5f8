"""The commands' result folders, and the checks that keep them from destroying a file."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from regretless.errors import InputError

FORMAT_VERSION = 2
"""Of every command's result folder."""

REPORT, SUMMARY, PLOTS = "report.html", "summary.json", "plots"
MANIFEST, PIECES = "experiment.json", "pieces"
TREATMENTS, CHANNELS, VALUES = "treatments.csv", "channels.csv", "values.csv"
OUTLOOK, LAYER = "outlook.csv", "treatments.gpkg"
PLOT_CREATOR = "Made by regretless"
"""Stands in the metadata of an exported plot, which tells it from a user's own picture."""

_OWN_FILE = {"run": MANIFEST, "plan": TREATMENTS, "channels": CHANNELS, "replay": VALUES}


def check_file(path: Path, overwrite: bool, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any work, a file that cannot or must not be written."""
    _check_writable(path.parent)
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{path}: should be a file, and is a folder or a device")
    if any(given and given.exists() and path.samefile(given) for given in inputs):
        raise InputError(f"{path} would be replaced by a result; choose another --out")
    if not overwrite:
        raise InputError(f"{path} exists; choose another --out, or replace it with --overwrite")


def check_folder(folder: Path, command: str) -> None:
    """Refuse a folder that cannot be written to, or that holds another command's results.

    They all write `REPORT` and `SUMMARY`, so in a shared folder one would replace the other's.
    """
    _check_writable(folder)
    for other in owners(folder) - {command}:
        raise InputError(f"{folder} holds results of `regretless {other}`; choose another --out")


def check_results(
    folder: Path, command: str, overwrite: bool, inputs: Iterable[Path | None]
) -> None:
    """Both checks, for a command that writes its whole folder afresh."""
    check_folder(folder, command)
    for name in _OWN_FILE[command], REPORT, SUMMARY:
        check_file(folder / name, overwrite, inputs)


def write_results(
    folder: Path,
    table_name: str,
    table: tuple[Sequence[str], Iterable[Iterable[object]]],
    summary: dict[str, Any],
) -> None:
    """Write a table with its header, and the summary, in place of an earlier result."""
    # Imported here, since the command line loads this module before any numerical library.
    from regretless.archive import json_text, write_text
    from regretless.formats.tables import write_table

    folder.mkdir(parents=True, exist_ok=True)
    remove_plots(folder)
    write_table(folder / table_name, *table)
    write_text(folder / SUMMARY, json_text(summary))


def owners(folder: Path) -> set[str]:
    """The commands whose results a folder holds."""
    if not ((folder / SUMMARY).exists() or (folder / PIECES).exists()):
        return set()
    return {command for command, name in _OWN_FILE.items() if (folder / name).exists()}


def remove_plots(folder: Path) -> None:
    """Remove the plots of a result that is being replaced."""
    for path in folder.glob(f"{PLOTS}/[0-9][0-9]*-*.*"):
        if path.is_file() and PLOT_CREATOR.encode() in path.read_bytes():
            path.unlink()


def _check_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest}: should be a folder, and is a file")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{nearest}: this folder cannot be written to; choose another --out")
