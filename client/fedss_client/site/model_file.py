"""The site's copy of a study's model."""

from pathlib import Path

from fedss.errors import InputError, Refusal
from fedss.files import write_file
from fedss_client.site.account import Account


def model_path(account: Account) -> Path:
    return account.ledger.path.with_name(f"{account.terms.id}.fedss")


def keep_model(account: Account, content: bytes) -> None:
    from fedss.analyses.stored import results_of
    from fedss.models import parse_model

    try:
        results = results_of(parse_model(content, "its model"), "its model")
    except InputError as error:
        raise Refusal(str(error)) from None
    if results.terms.hash != account.terms.hash:
        raise Refusal("its model belongs to another study")
    write_file(model_path(account), content, secret=True)
