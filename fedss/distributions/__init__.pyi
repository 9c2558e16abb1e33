from fedss.distributions.command import fit as fit
from fedss.distributions.embeddings import embedding_gram as embedding_gram
from fedss.distributions.estimator import DistributionRidge as DistributionRidge
from fedss.distributions.penalties import schedule as schedule
