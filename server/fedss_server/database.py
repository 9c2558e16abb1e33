"""The aggregator's SQLite file. Whatever is acknowledged has been committed here first."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from fedss.errors import InputError
from fedss.storage import Damaged, Database, Format
from fedss.study.folder import StudyFolder
from fedss_server.authority import Identity, new_identity

_FIRST_TABLES = (
    "server (address TEXT, authority TEXT, certificate TEXT, key TEXT)",
    """members (
        name TEXT PRIMARY KEY COLLATE NOCASE, role TEXT, token TEXT, token_hash BLOB UNIQUE,
        credential_hash BLOB UNIQUE, public_key BLOB, invited_at REAL, joined_at REAL,
        barred_at REAL, left_at REAL)""",
    "study (config TEXT, terms BLOB, content BLOB)",
    "features (hash BLOB PRIMARY KEY, content BLOB)",
    "rounds (number INTEGER PRIMARY KEY, query BLOB, asked_at REAL)",
    "analysis (state BLOB)",
    "answers (round INTEGER, site TEXT, answered_at REAL, words BLOB, PRIMARY KEY (round, site))",
    "ending (ended_at REAL, reason TEXT, model BLOB)",
)
_CURE = "Put it back from a backup. Without one, start a new study in a new folder."


def open_database(folder: StudyFolder, *, create: bool = False) -> Database:
    """`fedss serve` and the coordinator's other commands may have it open at once."""
    if not folder.store.exists():
        refuse_lost_study(folder)
        if not create:
            raise InputError(
                f"Nothing has been served from {folder.path}. "
                "Give the study's folder, or run `fedss serve` there first."
            )
    return Database(folder.store, Format([_create, _add_run], _CURE))


@contextmanager
def changing(folder: StudyFolder) -> Iterator[Database]:
    """One transaction, for a command. It works whether or not the study is being served."""
    with closing(open_database(folder)) as database, database.transaction():
        yield database


def refuse_lost_study(folder: StudyFolder, members: Iterable[str] = ()) -> None:
    """For a folder with no study on record: it must hold nothing that a study has left."""
    recorded = {folder.invite(name) for name in members}
    traces = [path for path in folder.invites() if path not in recorded]
    traces += folder.real_models() if folder.config.exists() else []
    if traces:
        fault = "does not record it" if folder.store.exists() else "is missing"
        raise Damaged(
            f"{traces[0]} comes from earlier work here, but {folder.store} {fault}. "
            f"Nothing was changed. {_CURE}"
        )


def identity(database: Database) -> Identity:
    return Identity(*database.run("SELECT authority, certificate, key FROM server")[0])


def renew_identity(database: Database) -> None:
    statement = "UPDATE server SET authority = ?, certificate = ?, key = ?"
    database.run(statement, *vars(new_identity()).values())


def _create(database: Database) -> None:
    for table in _FIRST_TABLES:
        database.run(f"CREATE TABLE {table}")
    database.run("INSERT INTO server (rowid) VALUES (1)")
    renew_identity(database)


def _add_run(database: Database) -> None:
    """Version 2 keeps a run of many questions in place of one analysis."""
    database.run("CREATE TABLE run (state BLOB, published INTEGER)")
    database.run("ALTER TABLE members ADD COLUMN outdated INTEGER")
    if database.one("SELECT count(*) FROM study"):
        from fedss_server.studies.upgrade import run_of_format1

        database.run("INSERT INTO run VALUES (?, 0)", run_of_format1(database).to_bytes())
    database.run("DROP TABLE analysis")
