import subprocess
import sys

import pytest

from ecgwin.formats import write_atomically

KILLED_WRITER = """
import os, pathlib, sys
from ecgwin.formats import write_atomically
with write_atomically([pathlib.Path(sys.argv[1])]) as (partial_path,):
    partial_path.write_text("half")
    os._exit(9)
"""


def test_killed_write_leaves_a_visible_partial_file_that_the_next_write_deletes(tmp_path):
    path = tmp_path / "study [1].edf"
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER, path]).returncode == 9
    (leftover,) = tmp_path.iterdir()
    assert (leftover.is_file(), leftover.name.startswith("study"), leftover.suffix) == (True, True, ".partial")
    with write_atomically([path]) as (partial_path,):
        partial_path.write_text("whole")
    assert list(tmp_path.iterdir()) == [path]


def test_partial_file_is_created_in_the_destination_directory_to_inherit_its_acl(tmp_path):
    with write_atomically([tmp_path / "a.csv"]) as (partial_path,):
        partial_path.touch()
        assert partial_path.parent == tmp_path


def test_concurrent_writes_to_long_similar_names_do_not_interfere(tmp_path):
    first, second = (tmp_path / f"{'ş' * 60}{index}.csv" for index in range(2))
    with write_atomically([first]) as (first_partial,):
        first_partial.write_text("first")
        with write_atomically([second]) as (second_partial,):
            second_partial.write_text("second")
    assert (first.read_text(), second.read_text()) == ("first", "second")


def test_failed_write_keeps_the_existing_file_and_leaves_no_partial_file(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("existing")

    def write_and_fail():
        with write_atomically([path], overwrite=True) as (partial_path,):
            partial_path.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_and_fail()
    assert [(entry.name, entry.read_text()) for entry in tmp_path.iterdir()] == [("a.csv", "existing")]
