"""`ecgwin fetch`: download a PhysioNet database."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ecgwin.cli.terminal import print_table, show_progress_bar


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("database", nargs="?", help="NAME or NAME/VERSION, such as mitdb; without it, lists some")
    parser.add_argument("--records", nargs="+", default=(), metavar="RECORD", help="only these records")
    parser.add_argument("--out", type=Path, metavar="DIR", help="a corpus directory (default: the Train workspace's)")
    parser.add_argument("--server", metavar="URL", help="a mirror of https://physionet.org/files")


def run(arguments: Namespace) -> int:
    from ecgwin.storage.paths import get_data_directory
    from ecgwin.training.physionet_download import DATABASE_CATALOG, download_database, get_databases_directory

    if not arguments.database:
        print_table(
            ["Name", "Database", "Contents"],
            [(database.name, database.title, database.contents) for database in DATABASE_CATALOG],
        )
        return 0
    directory = arguments.out or get_databases_directory(get_data_directory())
    with show_progress_bar("Fetching") as progress:
        entries = download_database(
            arguments.database, directory, records=arguments.records, server=arguments.server, progress=progress
        )
    print(f"{len(entries)} records of {arguments.database} are in {directory}")
    return 0
