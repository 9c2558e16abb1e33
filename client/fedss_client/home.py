"""Where a site keeps its files, and where it finds its invite."""

import os
from pathlib import Path

from fedss.errors import InputError
from fedss.files import PathLike, private_folder
from fedss.study.invites import Invite


def home_folder(given: PathLike | None = None) -> Path:
    """FEDSS_HOME, or the platform's data folder."""
    if not (chosen := given or os.environ.get("FEDSS_HOME")):
        from platformdirs import user_data_dir

        chosen = user_data_dir("fedss", appauthor=False)
    folder = Path(chosen).expanduser()
    private_folder(folder)
    return folder


def find_invite(given: PathLike | None) -> Invite:
    return Invite.read(invite_path(given))


def invite_path(given: PathLike | None) -> PathLike:
    if chosen := given or os.environ.get("FEDSS_INVITE"):
        return chosen
    found = sorted(Path().glob("*.invite"))
    if len(found) != 1:
        names = ", ".join(path.name for path in found[:5])
        cause = f"There are several invites here ({names})" if found else "There is no invite here"
        raise InputError(f"{cause}. Give --invite FILE, or set FEDSS_INVITE.")
    return found[0]
