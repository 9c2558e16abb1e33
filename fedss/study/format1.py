"""Terms as 0.1.0 wrote them, in today's form. A site shows and enforces what comes out."""

from fedss.errors import InputError
from fedss.v1 import study_pb2


def upgrade_terms(message: study_pb2.Terms) -> None:
    """Format 1 is a plan of one prediction. Its bytes, and so its hash, stay as they are."""
    if any(one.number > 10 for one, _ in message.ListFields()):
        raise InputError("The study's terms mix two formats. Ask for a fresh copy.")
    message.outcome.declared = True
    message.columns.extend([*message.predictors, message.outcome])
    message.plan.add(kind="prediction", name="prediction", share=1, outcome=message.outcome.name)
    message.ClearField("predictors")
    message.ClearField("outcome")
