# The shortcut's plan and state. It holds each row in a slot. Single-precision arrays lie as [index][column], and
# slots count across the columns.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint64_t

from capi.backsolve cimport bs_batch, bs_options
from core cimport Network
from options cimport WITH_TOL, plan_options
from simd.lanes cimport LANES, bits_of, lane, less, magnitude, singles, splat, widen

ctypedef uint64_t Slots  # a set, with a bit for each

cdef enum:
    SHORTCUT_OPTIONS = WITH_TOL  # all that it understands. Any other option sends a batch straight to the solver.
    GROUP = COLUMNS * LANES      # rows that it looks up, or checks, at once
    SLOTS = COLUMNS * LEAF       # rows that it steps at once
    LEAST_SECANT_ITER = 20       # a smaller max_iter leaves it no room
    MOST_SECANT_STEPS = 100      # by then the solver would have been cheaper


cdef struct ShortcutPlan:
    const Problem* problem
    const Table* table
    Sketch sketch  # from scaled inputs to the table's components
    int max_steps  # that a try may take,
    int patience   # and so many in a row without progress
    float reach    # the squared length of the longest, in scaled inputs


cdef struct Progress:
    # Of one column. Gaps to the wanted features are squared.
    singles first, latest, least
    singles mark     # the gap at the last real progress,
    singles n_idle   # and the steps since
    singles n_steps
    singles enough   # a mean squared miss, in spreads, that is well within the row's tolerance


cdef struct Secants:
    int n_columns
    singles* features  # (d) at x. With the next two, which follow it in memory, this is a table entry.
    singles* x         # (p) scaled
    singles* inverse   # (p, d)
    singles* wanted    # (d)
    singles* bounds    # (2, p) scaled
    singles* trial     # (p)
    singles* reached   # (FEATURES) at the trial
    singles* best      # (p)
    Progress progress[COLUMNS]
    Slots fresh, stepping, close, lost
    Slots displaced  # the bounds carried the trial far from its entry, so that the step teaches nothing


cdef struct Candidates:
    # Rows that are ready for the next free slots.
    int count, n_taken
    ptrdiff_t rows[GROUP]
    const float* entries[GROUP]
    float* wanted  # (GROUP, FEATURES)
    lane* bounds  # (2, p, COLUMNS) scaled


cdef struct SlotRow:
    ptrdiff_t index
    int n_tries, n_checks
    int n_evals    # but for the steps of this try
    double misfit  # at the last check


cdef struct Shortcut:
    const ShortcutPlan* plan
    const Problem* problem
    const Table* table
    const bs_batch* batch
    Backlog* backlog
    bint tol_varies
    Candidates candidates
    Secants secants
    Slots free
    SlotRow rows[SLOTS]
    double* points  # (SLOTS, p) that failed their check
    float* box      # (4, p) for a look-up: the scaled bounds, a point to avoid and the result
    singles* moved  # (p)

    # A group of rows in double precision.
    Scratch scratch
    Monitor monitor
    lane* x
    lane* y
    lane* slopes
    lane* targets
    lane* tol     # (m, COLUMNS)
    Bounds bounds


cdef bint shortcut_applies(const Network* net, const bs_options* options) noexcept nogil:
    """It is a start besides the solver's, of many cheap steps, so tight limits on either rule it out."""
    if plan_options(options) & ~SHORTCUT_OPTIONS or options.max_starts == 1 or 0 < options.max_iter < LEAST_SECANT_ITER:
        return False
    return min(net.p, net.m) <= FEATURES


cdef bint sketch_is_true(const ShortcutPlan* plan, Probe* probe) noexcept nogil:
    """Whether single precision holds the network's range, to an error that the check's corrections can remove."""
    cdef const Features* features = &plan.table.features
    cdef const Region* region = probe.region
    cdef singles* x = <singles*>probe.jacobian
    cdef singles sketched[FEATURES]
    cdef lane components[FEATURES]
    cdef uint64_t state = 7
    cdef int i
    draw_probe(probe, &state)
    evaluate_probe(probe, plan.problem.survey.raw)
    multiply(&features.projection, features.offset, probe.y, <lane*>components, 1)
    for i in range(region.p):
        store_half(<float*>&x[i], (probe.x[i] - region.centre[i]) * region.inverse_scale[i])
    run_sketch(&plan.sketch, &probe.scratch, x, sketched, 1)
    for i in range(features.n_components):
        if bits_of(finite(components[i]) & ~less(magnitude(widen(<float*>&sketched[i]) - components[i]), splat(1e-2))):
            return False
    return True


cdef bint plan_shortcut(
    ShortcutPlan* plan, const Problem* problem, const Table* table, Probe* probe, double* spare
) noexcept nogil:
    """False if the features leave the answer open, or the sketch is off. Spare holds 1 + FEATURES widest vectors."""
    cdef const Features* features = &table.features
    cdef int p = problem.p, m = problem.m
    if features.count < min(problem.net.rank, m):
        return False
    plan.problem, plan.table = problem, table
    plan.max_steps = min(problem.options.max_iter // 2, <int>MOST_SECANT_STEPS)
    plan.patience = 3 + min(p, m) // 2  # each step teaches one direction
    # A long step is a guess. Where there are many answers, it may well find one that is far from the region.
    plan.reach = <float>(min(p, m) / (16.0 if p > problem.net.rank or p > m else 4.0))
    draw_sketch(&plan.sketch, problem.region.centre, problem.region.scale, &features.projection,
                features.offset, problem.survey.raw, spare)
    return sketch_is_true(plan, probe)
