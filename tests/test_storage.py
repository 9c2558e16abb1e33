import errno
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from fedss.errors import InputError
from fedss.storage import Damaged, Database, Format, statements

FIRST = statements("CREATE TABLE notes (text)", "INSERT INTO notes VALUES (zeroblob(20000))")
SECOND = statements("ALTER TABLE notes ADD COLUMN author DEFAULT 'nobody'")


def opened(path, *migrations):
    return closing(Database(path, Format(migrations, "Put it back.")))


@pytest.fixture
def path(tmp_path):
    with opened(tmp_path / "notes.db", FIRST):
        return tmp_path / "notes.db"


def test_a_file_is_private_and_commits_reach_the_drive(path):
    assert path.stat().st_mode & 0o777 == 0o600
    with opened(path, FIRST) as database:
        assert (database.one("PRAGMA fullfsync"), database.one("PRAGMA synchronous")) == (1, 2)


def test_openers_that_start_together_make_one_file(tmp_path):
    def add(number):
        with opened(tmp_path / "notes.db", FIRST) as database:
            database.run("INSERT INTO notes VALUES (?)", number)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(add, range(8)))
    with opened(tmp_path / "notes.db", FIRST) as database:
        assert database.one("SELECT count(*) FROM notes") == 9


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:1],
        lambda content: content[:8192],
        lambda content: b"x" * 100 + content[100:],
        lambda content: content[:8192] + bytes(len(content) - 8192),
    ],
)
def test_a_damaged_file_is_refused_with_its_cure_and_left_alone(path, damage):
    path.write_bytes(content := damage(path.read_bytes()))
    with pytest.raises(Damaged, match=r"notes\.db is damaged: .*\. Put it back\."):
        opened(path, FIRST)
    assert path.read_bytes() == content


def test_a_migration_is_all_or_nothing_and_its_result_is_refused_by_older_code(path):
    with pytest.raises(OSError, match="no such table"):
        opened(path, FIRST, SECOND, statements("DROP TABLE absent"))
    with opened(path, FIRST, SECOND) as database:
        assert database.one("SELECT author FROM notes") == "nobody"
    with pytest.raises(InputError, match="newer fedss"):
        opened(path, FIRST)


def test_commits_left_in_a_write_ahead_log_move_into_the_file(path, tmp_path):
    with closing(sqlite3.connect(path, isolation_level=None)) as killed:
        killed.executescript("PRAGMA journal_mode = WAL; INSERT INTO notes VALUES ('late')")
        for end in "", "-wal":
            (tmp_path / f"left.db{end}").write_bytes((tmp_path / f"notes.db{end}").read_bytes())
    with opened(tmp_path / "left.db", FIRST) as database:
        database.run("INSERT INTO notes VALUES ('later')")
        (tmp_path / "copy.db").write_bytes(database.path.read_bytes())
    with opened(tmp_path / "copy.db", FIRST) as database:
        assert database.run("SELECT text FROM notes WHERE rowid > 1") == [("late",), ("later",)]


def test_a_file_is_not_migrated_under_an_older_program_that_has_it_open(path):
    with closing(sqlite3.connect(path)) as older:
        older.executescript("PRAGMA journal_mode = WAL; SELECT * FROM notes")
        with pytest.raises(InputError, match="An older fedss has"):
            opened(path, FIRST, SECOND)
        with opened(path, FIRST) as database:
            assert database.one("SELECT count(*) FROM notes") == 1


def test_a_full_disk_undoes_the_whole_transaction(path):
    with opened(path, FIRST) as database:
        database.run("PRAGMA max_page_count = 10")
        with pytest.raises(OSError, match="full") as raised, database.transaction():
            with database.transaction():
                database.run("INSERT INTO notes VALUES ('small')")
            database.run("INSERT INTO notes VALUES (zeroblob(1000000))")
        assert raised.value.errno == errno.ENOSPC
        assert database.one("SELECT count(*) FROM notes") == 1
