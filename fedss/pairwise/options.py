"""Check the options of a fit, which may come from anyone, and fill in their defaults."""

from collections.abc import Set
from dataclasses import dataclass

from fedss.errors import InputError
from fedss.options import one_of
from fedss.pairwise import checks
from fedss.pairwise.checks import METHODS
from fedss.pairwise.problem import TOLERANCE
from fedss.pairwise.sides import BY_ID, KERNELS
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
    effects: bool | None  # None: only where the kernel alone loses to them
    kernels: tuple[str, str]
    gammas: tuple[float | None, float | None]


def read_settings(options: PairwiseOptions, roles: Set[str]) -> PairwiseSettings:
    _check_roles(roles)
    default = "scores" if options.wins and not options.symmetry else "kronecker"
    method, case = options.method or default, options.case or "pair"
    one_of(method, "method", METHODS)
    one_of(case, "case", checks.CASES)
    symmetry = options.symmetry or OWN_SYMMETRY.get(method)
    one_of(symmetry, "symmetry", checks.SIGNS)
    if symmetry != OWN_SYMMETRY.get(method, symmetry):
        raise InputError(f"--method {method} is {OWN_SYMMETRY[method]}. Leave out --symmetry.")
    if options.wins and (symmetry != "skew" or options.outcome or options.matrix):
        raise InputError("--wins takes a list with no --outcome, for scores or --symmetry skew.")
    if symmetry and roles & {"right_features", "right_similarity"}:
        raise InputError(
            f"A {symmetry} fit has the same objects on both sides. Give their table once, as "
            "--left-features or --left-similarity."
        )
    left = right = _kernel(options, options.left_kernel, roles, "left")
    if not symmetry or _is_set(options.right_kernel):
        right = _kernel(options, options.right_kernel, roles, "left" if symmetry else "right")
    if _is_set(options.kernel) and not roles & {"left_features", "right_features"}:
        raise InputError("Only features take a kernel. Leave out --kernel and --gamma.")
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
    effects = _with_effects(options, kernels.count(BY_ID))
    return PairwiseSettings(
        method, symmetry, case, penalty, tolerance, center, effects, kernels, gammas
    )


def _with_effects(options: PairwiseOptions, sides_by_id: int) -> bool | None:
    if not options.HasField("effects"):
        if sides_by_id:
            return True
        if options.no_center or options.method == "bilinear":  # these ask for one equation
            return False
        return None if options.HasField("penalty") else True
    if options.effects and options.method == "bilinear":
        raise InputError("--method bilinear has no effects. Leave out --effects.")
    if not options.effects and sides_by_id == 2:
        raise InputError("From ids alone only effects can be learnt. Leave out --no-effects.")
    return options.effects


def _check_roles(roles: Set[str]) -> None:
    for role in sorted(roles):
        one_of(role, "table's role", ROLES)
    if "data" not in roles:
        raise InputError("There are no labels. Give them with --data.")
    for side in ("left", "right"):
        if {f"{side}_features", f"{side}_similarity"} <= roles:
            raise InputError(f"Give --{side}-features or --{side}-similarity, not both.")


def _kernel(
    options: PairwiseOptions, own: PairwiseKernel, roles: Set[str], side: str
) -> tuple[str, float | None]:
    if f"{side}_features" not in roles:
        if _is_set(own):
            raise InputError(
                f"Only features take a kernel. Leave out --{side}-kernel and --{side}-gamma."
            )
        return "precomputed" if f"{side}_similarity" in roles else BY_ID, None
    name = own.name or options.kernel.name or ("linear" if options.method == "bilinear" else "rbf")
    one_of(name, "kernel", [kernel for kernel in KERNELS if kernel != "precomputed"])
    given = [kernel.gamma for kernel in (own, options.kernel) if kernel.HasField("gamma")]
    return name, checks.positive(given[0], "gamma") if given else None


def _is_set(kernel: PairwiseKernel) -> bool:
    return bool(kernel.name) or kernel.HasField("gamma")
