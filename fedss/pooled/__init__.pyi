from fedss.pooled.command import fit as fit
from fedss.pooled.estimators import EmpiricalFeatureLasso as EmpiricalFeatureLasso
from fedss.pooled.estimators import PooledRidge as PooledRidge
from fedss.pooled.estimators import SummaryLinear as SummaryLinear
