"""What the families of answers add to a likelihood."""

from abc import abstractmethod
from dataclasses import dataclass

from fedss.analyses.answers import Answer
from fedss.analyses.regression.fit import Fit
from fedss.analyses.regression.frame import Frame
from fedss.analyses.regression.likelihood import Likelihood
from fedss.arrays import Vector

NOBODY = 1e-6  # a count of people that is rounding alone


@dataclass(frozen=True, eq=False)
class Tally:
    """The people who gave each answer. One with several rows is shared among them."""

    people: Vector
    noise: float = 0.0


class Family(Likelihood):
    """It is made from a tally, which says where to start and which answers are rare."""

    @abstractmethod
    def answer(self, frame: Frame, fit: Fit, step: Vector) -> Answer:
        """With its model, unless no row could be predicted. `step` is a noisy fit's last."""
