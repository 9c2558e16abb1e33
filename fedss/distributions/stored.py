"""A predictor in the model file. What is read from one is checked, since anyone may write it."""

import numpy as np

from fedss.arrays import Matrix, pack, unpack, unpack_vector
from fedss.distributions.bags import MAX_COLUMNS, MAX_MAGNITUDE
from fedss.distributions.embeddings import Scaling
from fedss.distributions.predictor import Exact, Means, Nystrom, Predictor, Support
from fedss.distributions.settings import MAX_LANDMARKS
from fedss.errors import InputError
from fedss.kernels import Kernel
from fedss.v1.distributions_pb2 import DistributionsModel, ExactBags, NystromBags


def to_message(predictor: Predictor) -> DistributionsModel:
    message = DistributionsModel(
        centre=pack(predictor.scaling.centre),
        scale=pack(predictor.scaling.scale),
        inner_gamma=predictor.inner_gamma,
        outer=predictor.outer.to_message(),
        coefficients=pack(predictor.coefficients),
        intercept=predictor.intercept,
    )
    support = predictor.support
    if isinstance(support, Exact):
        message.exact.points.CopyFrom(pack(np.concatenate(support.bags)))
        message.exact.sizes.extend(len(bag) for bag in support.bags)
        message.exact.norms.CopyFrom(pack(support.norms))
    elif isinstance(support, Means):
        message.means.CopyFrom(pack(support.embeddings))
    else:
        message.nystrom.landmarks.CopyFrom(pack(support.landmarks))
        message.nystrom.whitening.CopyFrom(pack(support.whitening))
        message.nystrom.embeddings.CopyFrom(pack(support.embeddings))
    return message


def from_message(message: DistributionsModel, width: int) -> Predictor:
    centre = _moderate(unpack_vector(message.centre, "the centre", width))
    scale = unpack_vector(message.scale, "the scale", width)
    coefficients = _moderate(unpack_vector(message.coefficients, "the coefficients"))
    if not (0 < width <= MAX_COLUMNS and (scale > 0).all() and len(coefficients)):
        raise InputError("its columns, scale or coefficients are missing")
    gammas = 1.0 if message.HasField("means") else message.inner_gamma, message.outer.gamma
    if message.outer.name not in ("gaussian", "linear") or not min(gammas) > 0:
        raise InputError("a kernel is not valid")
    _moderate(np.array([*gammas, message.intercept]))
    support: Support
    if message.HasField("means"):
        support = Means(_moderate(unpack(message.means, "the means", len(coefficients), width)))
    elif message.HasField("exact"):
        support = _exact(message.exact, width, len(coefficients))
    else:
        support = _nystrom(message.nystrom, width, len(coefficients))
    outer = Kernel.from_message(message.outer)
    scaling = Scaling(centre, scale)
    return Predictor(scaling, message.inner_gamma, outer, support, coefficients, message.intercept)


def _exact(message: ExactBags, width: int, bags: int) -> Exact:
    sizes = np.array(message.sizes, dtype=np.int64)
    if len(sizes) != bags or not sizes.all():
        raise InputError("the bags' sizes are wrong")
    points = _moderate(unpack(message.points, "the points", int(sizes.sum()), width))
    norms = unpack_vector(message.norms, "the norms", bags)
    return Exact(np.split(points, np.cumsum(sizes)[:-1]), norms)


def _nystrom(message: NystromBags, width: int, bags: int) -> Nystrom:
    landmarks = _moderate(unpack(message.landmarks, "the landmarks", columns=width))
    whitening = _moderate(unpack(message.whitening, "the whitening", len(landmarks)))
    if not 0 < whitening.shape[1] <= len(landmarks) <= MAX_LANDMARKS:
        raise InputError("the number of landmarks is wrong")
    embeddings = unpack(message.embeddings, "the embeddings", bags, whitening.shape[1])
    return Nystrom(landmarks, whitening, _moderate(embeddings))


def _moderate(values: Matrix) -> Matrix:
    if not np.abs(values).max(initial=0) < MAX_MAGNITUDE:
        raise InputError("a number in it is out of range")
    return values
