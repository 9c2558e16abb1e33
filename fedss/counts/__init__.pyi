from fedss.counts.command import fit as fit
from fedss.counts.designing import design as design
from fedss.counts.estimator import GroupedCountRegressor as GroupedCountRegressor
