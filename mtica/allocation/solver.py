"""The PuLP adapter: arrays in, a checked solution out."""

import platform
import re
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import highspy
import numpy as np
import pydantic
from scipy import sparse

from mtica.errors import InputError, SolverError
from mtica.market import Floats, Mask
from mtica.settings import settings

# Most clearing ends without a MILP solver, so PuLP is imported where it is used.
if TYPE_CHECKING:
    import pulp

# The solvers' tolerances are absolute. With the largest objective coefficient at this size they
# tell objectives apart down to about 1e-12 of it.
_LARGEST_COEFFICIENT = 1e6
_RESOLUTION = 1e-6
# Relative to a row's terms. A row of integer variables alone may be off only by rounding.
_FEASIBILITY_TOLERANCE, _ROUNDING = 1e-6, 1e-14


@dataclass(frozen=True, eq=False)
class Milp:
    """Maximise `objective @ x` with `row_lower <= rows @ x <= row_upper`, `lower <= x <= upper`.

    Attributes:
        objective: [variables].
        rows: [constraints, variables].
        row_lower: [constraints] or one number for all. Any bound may be infinite.
        row_upper: Likewise.
        lower: [variables] or one number for all.
        upper: Likewise.
        integer: Likewise; the defaults make every variable binary.
    """

    objective: Floats
    rows: sparse.sparray
    row_lower: Floats | float = -np.inf
    row_upper: Floats | float = np.inf
    lower: Floats | float = 0.0
    upper: Floats | float = 1.0
    integer: Mask | bool = True

    def __post_init__(self) -> None:
        if self.objective.shape != self.rows.shape[1:]:
            raise InputError("a Milp needs one objective coefficient for each column of its rows")

    def admits(self, x: Floats) -> bool:
        """Whether x is feasible."""
        activity, sizes = self.rows @ x, abs(self.rows)
        mixed = sizes @ np.where(self.integer, 0, np.ones(len(x))) > 0
        relative = np.where(mixed, _FEASIBILITY_TOLERANCE, _ROUNDING)
        slack = _FEASIBILITY_TOLERANCE + relative * (sizes @ abs(x))
        within_rows = (self.row_lower - slack <= activity) & (activity <= self.row_upper + slack)
        within_bounds = (self.lower <= x) & (x <= self.upper)
        return bool(within_rows.all() and within_bounds.all() and not (self.integer * x % 1).any())


@dataclass(frozen=True, eq=False)
class Solution:
    """A feasible point.

    Attributes:
        x: [variables], whole where it must be.
        value: The objective, recomputed from x.
        proved: Whether the value is within the requested gap of the optimum.
        bound: No feasible point is worth more; infinite if the solver gave none.
    """

    x: Floats
    value: float
    proved: bool
    bound: float


class _Request(NamedTuple):
    """How to solve; `step` is the least gain in the scaled objective that counts."""

    gap: float
    step: float
    max_nodes: int | None
    start: Floats | None
    plain: bool
    seconds: float


class _Answer(NamedTuple):
    """What a solver claims; the bound is on the scaled objective."""

    x: Floats | None
    proved: bool
    bound: float


@settings
class Solver:
    """A MILP solver. Each call uses one core, and calls may run in parallel threads.

    Attributes:
        name: CBC comes with PuLP or cbcbox, HiGHS with highspy.
        time_limit: Seconds after which one solve counts as hung. It ends with an error and never
            with a worse answer, so no result depends on the clock.
    """

    name: Literal["cbc", "highs"] = "cbc"
    time_limit: pydantic.PositiveFloat = 600.0

    def maximise(
        self,
        milp: Milp,
        *,
        gap: float = 0.0,
        max_nodes: int | None = None,
        start: Floats | None = None,
        plain: bool = False,
    ) -> Solution:
        """Solves to a relative gap, or until the node limit.

        Args:
            milp: The problem.
            gap: Stop once the bound is within this fraction of the value.
            max_nodes: Stop, unproved, after this many nodes of branch and bound.
            start: A feasible point; the answer is at least as good. Ignored if infeasible.
            plain: Only branch. Cuts and heuristics seldom repay their time after a good start.

        Raises:
            SolverError: If the solver hangs, fails, or ends without a feasible point.
        """
        if not milp.objective.size:
            return Solution(np.zeros(0), 0.0, proved=True, bound=0.0)
        start = start if start is not None and milp.admits(start) else None
        unit = (abs(milp.objective).max() or 1.0) / _LARGEST_COEFFICIENT
        whole = not np.where(milp.integer, milp.objective % 1, milp.objective).any()
        step = max(_RESOLUTION, 0.9 * whole / unit)
        request = _Request(gap, step, max_nodes, start, plain, self.time_limit)
        run = _run_cbc if self.name == "cbc" else _run_highs
        try:
            answer = run(_to_pulp(milp, unit), request)
        except (TimeoutError, subprocess.TimeoutExpired):
            raise self.timed_out(self.name) from None
        except (OSError, subprocess.CalledProcessError, IndexError) as error:
            # An answer that was cut short gives an IndexError.
            raise SolverError(f"{self.name} failed: {error}") from error

        points = [] if start is None else [start]
        if answer.x is not None:
            x = np.where(milp.integer, answer.x.round(), answer.x).clip(milp.lower, milp.upper)
            if not milp.admits(x):
                raise SolverError(f"{self.name} gave an answer that breaks a constraint")
            points.append(x)
        if not points:
            raise SolverError(f"{self.name} found no feasible solution")
        x = max(points, key=lambda point: milp.objective @ point)
        value = float(milp.objective @ x)
        return Solution(x, value, answer.proved, max(value, float(answer.bound * unit)))

    def timed_out(self, what: str) -> SolverError:
        """The error at the time limit. It names no option, as each caller has its own."""
        return SolverError(
            f"{what} was stopped after {self.time_limit:g} s without finishing; "
            "try again with a longer time limit or the other solver"
        )


def cbc_path() -> str:
    """PuLP's own CBC, or that of cbcbox on Apple silicon, for which PuLP has none."""
    if (sys.platform, platform.machine()) == ("darwin", "arm64") and find_spec("cbcbox"):
        import cbcbox

        return cbcbox.cbc_bin_path()
    import pulp

    return pulp.PULP_CBC_CMD.pulp_cbc_path


def _to_pulp(milp: Milp, unit: float) -> "pulp.LpProblem":
    import pulp

    # CBC mishandles a start when it maximises, so minimise the negative.
    problem = pulp.LpProblem("milp", pulp.LpMinimize)
    costs, *limits = np.broadcast_arrays(
        -milp.objective / unit, milp.lower, milp.upper, milp.integer
    )
    # PuLP orders variables by name.
    variables = [
        problem.add_variable(
            f"x{index:09}",
            lower if lower > -np.inf else None,
            upper if upper < np.inf else None,
            pulp.LpInteger if integer else pulp.LpContinuous,
        )
        for index, (lower, upper, integer) in enumerate(np.transpose(limits).tolist())
    ]
    problem.setObjective(pulp.LpAffineExpression(zip(variables, costs.tolist(), strict=True)))

    rows = sparse.csr_array(milp.rows, dtype=float, copy=True)
    rows.sum_duplicates()
    terms = list(zip([variables[j] for j in rows.indices], rows.data.tolist(), strict=True))
    spans = np.broadcast(rows.indptr[:-1], rows.indptr[1:], milp.row_lower, milp.row_upper)
    for first, last, lower, upper in spans:
        sides = [(pulp.LpConstraintGE, lower), (pulp.LpConstraintLE, upper)]
        for sense, side in [(pulp.LpConstraintEQ, lower)] if lower == upper else sides:
            if np.isfinite(side):
                expression = pulp.LpAffineExpression(terms[first:last])
                problem.addConstraint(pulp.LpConstraint(expression, sense, rhs=float(side)))
    return problem


def _run_cbc(problem: "pulp.LpProblem", request: _Request) -> _Answer:
    import pulp

    gap, step, max_nodes, start, plain, seconds = request
    # PuLP writes and reads the files, but its own launcher can neither end CBC nor pass it a path
    # with a space. CBC's own, later limit ends it if this process is killed first.
    cbc = pulp.COIN_CMD(path=cbc_path())
    options = f"-ratio {gap} -increment {step} -timeMode elapsed -sec {2 * seconds + 1}"
    # CBC's preprocessing can call a wrong point optimal (its issue 293).
    options += " -preprocess off"
    if max_nodes is not None:
        options += f" -maxNodes {max_nodes}"
    if plain:
        options += " -cuts off -heuristics off"
    with tempfile.TemporaryDirectory(prefix="mtica-") as name:
        folder = Path(name)
        variables, *names, _ = problem.writeMPS(folder / "problem.mps", rename=True)
        if start is not None:
            for variable, value in zip(variables, start.tolist(), strict=True):
                variable.varValue = value
            cbc.writesol(folder / "start.txt", problem, variables, *names)
            options += " -mips start.txt"
        options += " -solve -solution answer.txt -saveSolution answer.bin"
        log = subprocess.run(
            [cbc.path, "problem.mps", *options.split()],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=seconds,
            check=True,
        ).stdout
        _, status = cbc.get_status(folder / "answer.txt")
        if status not in (pulp.LpSolutionOptimal, pulp.LpSolutionIntegerFeasible):
            return _Answer(None, proved=False, bound=np.inf)
        # The text has only 8 digits. The binary file ends with the values and the reduced costs.
        saved = np.fromfile(folder / "answer.bin")
    x = saved[np.arange(-2 * len(variables), -len(variables))]
    proved = status == pulp.LpSolutionOptimal
    if proved:
        value = -np.dot(list(problem.objective.values()), x)
        return _Answer(x, proved, value + gap * abs(value) / (1 - gap))
    # The log rounds to three decimals.
    logged = re.search(r"^Lower bound:\s+(\S+)", log, re.MULTILINE)
    return _Answer(x, proved, 1e-3 - float(logged[1]) if logged else np.inf)


def _run_highs(problem: "pulp.LpProblem", request: _Request) -> _Answer:
    import pulp

    gap, step, max_nodes, start, plain, seconds = request
    # PuLP builds the model, but its own `solve` drops the start and fails at a node limit.
    options: dict[str, float] = {"mip_heuristic_effort": 0.0} if plain else {}
    if max_nodes is not None:
        options["mip_max_nodes"] = max(max_nodes, 1)
    builder = pulp.HiGHS(
        msg=False, gapRel=gap, gapAbs=step, threads=1, timeLimit=seconds, **options
    )
    builder.createAndConfigureSolver(problem)
    builder.buildSolverModel(problem)
    highs = problem.solverModel
    if start is not None:
        highs.setSolution(len(start), np.arange(len(start), dtype=np.int32), start)
    # HiGHS keeps its thread count per calling thread, so a new one is safe from other users of
    # it, and lets the caller go even if HiGHS overlooks its time limit.
    worker = threading.Thread(target=highs.run, daemon=True)
    worker.start()
    worker.join(seconds + 1)
    if worker.is_alive() or highs.getModelStatus() == highspy.HighsModelStatus.kTimeLimit:
        raise TimeoutError
    info = highs.getInfo()
    if info.primal_solution_status != highspy.kSolutionStatusFeasible:
        return _Answer(None, proved=False, bound=np.inf)
    proved = highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    bound = info.mip_dual_bound if problem.isMIP() else info.objective_function_value
    return _Answer(np.array(highs.getSolution().col_value), proved, -bound)
