"""Check the options of a fit, which may come from anyone, and fill in their defaults."""

from collections.abc import Set
from dataclasses import dataclass

from fedss.errors import InputError
from fedss.options import one_of
from fedss.pairwise import checks
from fedss.pairwise.estimator import TOLERANCE
from fedss.pairwise.sides import KERNELS
from fedss.pairwise.stored import METHODS
from fedss.v1.pairwise_pb2 import PairwiseKernel, PairwiseOptions

ROLES = ("data", "left_features", "left_similarity", "right_features", "right_similarity")
OWN_SYMMETRY = {"scores": "skew", "bilinear": "symmetric"}


@dataclass(frozen=True)
class PairwiseSettings:
    method: str
    symmetry: str | None
    case: str
    penalty: float | None
    tolerance: float
    center: bool
    kernels: tuple[str, str]
    gammas: tuple[float | None, float | None]


def read_settings(options: PairwiseOptions, roles: Set[str]) -> PairwiseSettings:
    _check_roles(roles)
    method, case = options.method or "kronecker", options.case or "pair"
    one_of(method, "method", METHODS)
    one_of(case, "case", checks.CASES)
    symmetry = options.symmetry or OWN_SYMMETRY.get(method)
    one_of(symmetry, "symmetry", checks.SIGNS)
    if symmetry != OWN_SYMMETRY.get(method, symmetry):
        raise InputError(f"--method {method} is {OWN_SYMMETRY[method]}. Leave out --symmetry.")
    two_tables = bool(roles & {"right_features", "right_similarity"})
    if symmetry and two_tables:
        raise InputError(
            f"A {symmetry} fit has the same objects on both sides. Give their table once, as "
            "--left-features or --left-similarity."
        )
    left = _kernel(options, options.left_kernel, "left_features" in roles, "left")
    right = left
    if two_tables or _is_set(options.right_kernel):
        features = ("right_features" if two_tables else "left_features") in roles
        right = _kernel(options, options.right_kernel, features, "right")
    if _is_set(options.kernel) and left[0] == right[0] == "precomputed":
        raise InputError("Similarities are a kernel already. Leave out --kernel and --gamma.")
    if symmetry and left != right:
        raise InputError(f"A {symmetry} fit has one kernel. Give it with --kernel and --gamma.")
    if method == "bilinear" and left != ("linear", None):
        raise InputError(
            "--method bilinear has its own linear kernel. Give --left-features, and no other "
            "kernel or gamma; or use --symmetry symmetric."
        )
    penalty = checks.positive(options.penalty, "penalty") if options.HasField("penalty") else None
    tolerance = checks.tolerance(options.tolerance) if options.HasField("tolerance") else TOLERANCE
    center = not options.no_center and method == "kronecker"
    kernels, gammas = (left[0], right[0]), (left[1], right[1])
    return PairwiseSettings(method, symmetry, case, penalty, tolerance, center, kernels, gammas)


def _check_roles(roles: Set[str]) -> None:
    for role in sorted(roles):
        one_of(role, "table's role", ROLES)
    if "data" not in roles:
        raise InputError("There are no labels. Give them with --data.")
    if not roles & {"left_features", "left_similarity"}:
        raise InputError(
            "Nothing describes the left objects. Give --left-features or --left-similarity."
        )
    for side in ("left", "right"):
        if {f"{side}_features", f"{side}_similarity"} <= roles:
            raise InputError(f"Give --{side}-features or --{side}-similarity, not both.")


def _kernel(
    options: PairwiseOptions, own: PairwiseKernel, features: bool, side: str
) -> tuple[str, float | None]:
    if not features:
        if _is_set(own):
            raise InputError(
                f"Similarities are a kernel already. Leave out --{side}-kernel and --{side}-gamma."
            )
        return "precomputed", None
    name = own.name or options.kernel.name or ("linear" if options.method == "bilinear" else "rbf")
    one_of(name, "kernel", [kernel for kernel in KERNELS if kernel != "precomputed"])
    given = [kernel.gamma for kernel in (own, options.kernel) if kernel.HasField("gamma")]
    return name, checks.positive(given[0], "gamma") if given else None


def _is_set(kernel: PairwiseKernel) -> bool:
    return bool(kernel.name) or kernel.HasField("gamma")
