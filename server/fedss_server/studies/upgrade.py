"""A study that 0.1.0 served, as a run of one question. Its rounds and answers stay as they are."""

from fedss.analyses.prediction.upgrade import upgrade_model, upgrade_run
from fedss.analyses.runner import Run
from fedss.models import parse_model
from fedss.storage import Database
from fedss_server.studies.records import Records


def run_of_format1(database: Database) -> Run:
    records = Records(database)
    cohort = database.run("SELECT name FROM members WHERE role = 'site' AND barred_at IS NULL")
    sites = [site for site in records.terms.sites if (site,) in cohort]
    queries = [query for (query,) in database.run("SELECT query FROM rounds ORDER BY number")]
    run = Run.start(records.study, sites)
    if model := records.model():
        run.results.CopyFrom(upgrade_model(parse_model(model, str(database.path)).summary))
        run.results.sites[:] = sites
        del run.state.waiting[:]
    elif queries:
        run = upgrade_run(records.study, sites, database.one("SELECT state FROM analysis"), queries)
    return run
