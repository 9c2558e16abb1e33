"""The first `serve` freezes a study. Later ones check that study.toml still says the same."""

from dataclasses import dataclass

from fedss.errors import InputError
from fedss.files import write_file
from fedss.storage import Database
from fedss.study.config import UNFROZEN, Config, parse_config, read_config_text
from fedss.study.folder import StudyFolder
from fedss.study.frozen import Study
from fedss_server.database import refuse_lost_study
from fedss_server.members import Members
from fedss_server.studies.records import Records


@dataclass(frozen=True)
class Draft:
    text: str
    config: Config
    study: Study | None  # None if it is frozen already


def read_draft(folder: StudyFolder, frozen_text: str | None) -> Draft:
    text = read_config_text(folder.config)
    config = parse_config(text, folder.config)
    if config.drop_after_hours and not config.privacy.noise:
        raise InputError(
            f"{folder.config} sets drop_after_hours, but a study without noise cannot drop a site. "
            "Remove that line."
        )
    if frozen_text is None:
        from fedss.analyses.planning import study_from

        return Draft(text, config, study_from(config, folder.config))
    before = parse_config(frozen_text, folder.store)
    if changed := [
        key for key, value in config if key not in UNFROZEN and value != getattr(before, key)
    ]:
        copy = folder.path / "study.frozen.toml"
        write_file(copy, frozen_text.encode())
        raise InputError(
            f"{folder.config} was edited after the study was frozen ({', '.join(changed)}), and "
            f"the invites hold the old terms. To go on, put back {copy}. For other terms, start a "
            "new study in a new folder."
        )
    return Draft(text, config, None)


def freeze(folder: StudyFolder, database: Database, text: str, study: Study) -> None:
    members = Members(database)
    refuse_lost_study(folder, [analyst.name for analyst in members.with_role("analyst")])
    if folder.model.exists():  # from `fedss simulate`: it must not pass for the study's result
        folder.model.replace(folder.simulated)
    with database.transaction():
        Records(database).freeze(text, study)
        for site in study.terms.sites:
            if members.named(site):
                raise InputError(f'"{site}" already names an analyst. Give the site another name.')
            members.invite(site, "site")
