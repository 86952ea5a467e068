"""The commands `export`, `restore` and `check`."""

import signal
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from likelens.app.cli.terminal import AsJson, escape_controls, open_runtime, print_json
from likelens.app.progress import progress_bar

_FAULTS_SHOWN = 50

Only = Annotated[
    list[str] | None, typer.Option("--collection", "-c", help="Only this collection. Repeatable.")
]
TakeOverFiles = Annotated[
    bool,
    typer.Option(
        "--take-over-files",
        help="Let this database remove stored files, in place of another that is no longer used.",
    ),
]


def export(
    file: Annotated[Path, typer.Argument(help="The archive to write, such as backup.tar.")],
    only: Only = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite the file if it is there.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write images, metadata, features, marks and lenses to an archive. The service may go on running."""
    if file.suffix.lower() in (".csv", ".parquet", ".xlsx"):
        raise typer.BadParameter("`export` writes a backup. For a table, use `likelens dataset`.")
    from likelens.app.services.backup import exporting

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the half-written file is removed
    with open_runtime() as runtime, progress_bar("Exporting") as report:
        exported = exporting.export(runtime, file, only or (), overwrite=force, report=report)
    if as_json:
        return print_json(asdict(exported))
    for image in exported.without_original:
        place = f"{image['collection']}, image {image['id']}"
        print(escape_controls(f"Without its original, which is lost: {place}"))
    print(f"Exported {_listed(exported.collections)}: {exported.size / 1e6:,.1f} MB.")
    if exported.in_place:
        print(f"{exported.in_place:,} images are read in place: back up their folders as well.")
    return None


def restore(
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="An archive that `export` wrote.")
    ],
    only: Only = None,
    replace: Annotated[
        bool,
        typer.Option("--replace", help="Replace collections of the same names, deleting what they hold."),
    ] = False,
    with_keys: Annotated[bool, typer.Option("--keys", help="Also let the archive's keys work here.")] = False,
    take_over_files: TakeOverFiles = False,
    as_json: AsJson = False,
) -> None:
    """Add an archive's collections, all or nothing. The service may go on running."""
    from likelens.app.services.backup import restoring

    options = restoring.RestoreOptions(only or (), replace, with_keys, take_over_files)
    with open_runtime() as runtime, progress_bar("Restoring") as report:
        restored = restoring.restore(runtime, file, options, report)
    if as_json:
        return print_json(asdict(restored))
    print(f"Restored {_listed(restored.collections)}{f' and {restored.keys} keys' if with_keys else ''}.")
    if restored.keys_left_out:
        print(f"{restored.keys_left_out} keys of the archive do not work here; --keys restores them too.")
    if not restored.owns_files:
        print(
            "The stored files stay another database's, so deleting here removes none of them. "
            "Once that one is out of use, run `likelens check --take-over-files`."
        )
    for folder in restored.missing_folders:
        print(f"The folder {folder!r} is not here. Connect it, or import it from where it is now.")
    return None


def _listed(sizes: dict[str, int]) -> str:
    return ", ".join(f"{name} ({size:,} images)" for name, size in sizes.items()) or "no collections"


def check(
    repair: Annotated[bool, typer.Option("--repair", help="Rebuild what can be rebuilt.")] = False,
    quick: Annotated[
        bool, typer.Option("--quick", help="Look for originals and thumbnails without reading them.")
    ] = False,
    take_over_files: TakeOverFiles = False,
    as_json: AsJson = False,
) -> None:
    """Compare the database, the files and the index. Exits with 0 only when no fault is left."""
    from likelens.app.services.check import checking
    from likelens.app.services.garbage import take_ownership

    with open_runtime() as runtime, progress_bar("Checking") as report:
        if take_over_files:
            take_ownership(runtime)
        checked = checking.check(runtime, repair, quick=quick, report=report)
    if as_json:
        print_json({"clean": checked.clean, **asdict(checked)})
    else:
        faults = sorted(checked.faults, key=lambda fault: fault.repaired)
        for fault in faults[:_FAULTS_SHOWN]:
            place = ", ".join(filter(None, (fault.collection, fault.image and f"image {fault.image}")))
            parts = ("Repaired" if fault.repaired else "Fault", place, fault.detail)
            print(escape_controls(": ".join(filter(None, parts))))
        if len(faults) > _FAULTS_SHOWN:
            print(f"And {len(faults) - _FAULTS_SHOWN:,} more, which --json lists.")
        for note in checked.notes:
            print(f"Note: {note}")
        repaired = f", {sum(fault.repaired for fault in faults):,} repaired" if repair and faults else ""
        hint = " `likelens check --repair` rebuilds what it can." if faults and not repair else ""
        print(
            f"Collections: {checked.collections:,}. Images: {checked.images:,}. "
            f"Faults: {len(faults):,}{repaired}.{hint}"
        )
    raise typer.Exit(0 if checked.clean else 1)
