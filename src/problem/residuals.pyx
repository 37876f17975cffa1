# From points to residuals: runs the network, compares its outputs with each lane's question, and differentiates.
#
# Most local minima of a ReLU network are shallow creases. A lane may ask for the network with its kinks rounded off,
# which has none; they then come back step by step.
from libc.string cimport memcpy

from core cimport Arena, Network, padded
from simd.lanes cimport at_most, bits_of, clip, equal, lane, less, madd, magnitude, mask, mask_of, only, splat, where

cdef enum:
    SOFT_STEPS = 12

cdef const double HARDENING = 0.73  # of the softness at each of those, which leaves 3% for the last
cdef const double STEEPEST = 1e12   # an infinite slope counts as this, so that a step can leave it


cdef struct Evaluation:
    Scratch scratch
    Monitor monitor
    lane* raw          # (m) at the last points
    lane* outputs      # (m) those after the head, if there is one. Either has room for the monitor's values too.
    lane* head_slopes  # (m)
    lane* spare        # for the prior
    lane misfit        # at the last points, times noise_unit²
    unsigned inside    # those that are inside the domain
    lane softness
    unsigned softened


cdef void take_evaluation(Evaluation* e, Arena* arena, const Problem* problem) noexcept nogil:
    cdef size_t m = problem.n_residuals
    e.raw, e.outputs, e.head_slopes = take_lanes(arena, padded(m)), take_lanes(arena, m), take_lanes(arena, m)
    e.spare = take_lanes(arena, 2 * padded(problem.p))
    e.scratch = take_scratch(arena, problem.net, 1)
    take_monitor(&e.monitor, arena, problem.net, 1)
    e.scratch.widths = problem.survey.kink_widths


cdef inline void soften(Evaluation* e, int slot) noexcept nogil:
    set_lane(&e.softness, slot, 1)
    e.softened |= 1 << slot


cdef inline void harden(Evaluation* e, unsigned lanes) noexcept nogil:
    e.softness = where(mask_of(lanes), HARDENING * e.softness, e.softness)
    cdef mask soft = less(splat(HARDENING ** (SOFT_STEPS - 0.5)), e.softness)
    e.softness, e.softened = only(soft, e.softness), bits_of(soft)


cdef inline Trial evaluate_points(Evaluation* e, const Question* q, const lane* x) noexcept nogil:
    cdef const Network* net = q.problem.net
    cdef const LeastSquares* system = &q.system
    cdef lane* y = e.outputs if net.has_head else e.raw
    cdef mask met = mask_of(-1)
    cdef lane miss, misfit = splat(0)
    cdef Trial trial
    cdef int j
    e.scratch.softness = &e.softness if e.softened else NULL
    run_body(net, &e.scratch, x, e.raw, 1)
    if net.has_head:
        memcpy(y, e.raw, net.m * sizeof(lane))
        run_head(net, y, e.head_slopes, 1)
    for j in range(net.m):
        miss = y[j] - clip(y[j], q.low[j], q.high[j])
        met = met & at_most(magnitude(miss), q.slack[j])
        miss = miss * q.weight[j]
        misfit = madd(miss, miss, misfit)
    e.misfit, e.inside = misfit, find_inside(&e.monitor, x, 1)
    trial.residual_cost, trial.met, trial.value = misfit, bits_of(met) & (e.inside | ~q.confined), y
    if q.has_aims:
        trial.residual_cost = splat(0)
        for j in range(system.n_residuals):
            if j < net.m:
                y[j] = where(mask_of(q.raw), e.raw[j], y[j])
            else:
                y[j] = only(mask_of(q.confined), e.monitor.values[j - net.m])
            miss = (y[j] - clip(y[j], system.low[j], system.high[j])) * system.weight[j]
            trial.residual_cost = madd(miss, miss, trial.residual_cost)
    trial.cost = trial.residual_cost
    if system.has_prior:
        trial.cost, trial.met = trial.cost + prior_cost(system, x, e.spare), 0
    return trial


cdef void linearise(
    Evaluation* e, const Question* q, const lane* weights, unsigned precise, unsigned rough, lane* jacobian
) noexcept nogil:
    """The weighted Jacobian by the scaled inputs at the last points: in double precision, or if rough in single."""
    cdef const Network* net = q.problem.net
    cdef int j
    if net.monitor:
        differentiate_monitor(&e.monitor, weights + net.m, q.system.scale, precise | rough, jacobian + net.m * net.p)
    if net.has_head:
        for j in range(net.m):
            e.head_slopes[j] = weights[j] * where(mask_of(q.raw), splat(1), e.head_slopes[j])
        weights = e.head_slopes
    if precise:
        differentiate(net, &e.scratch, False, weights, q.system.scale, precise, jacobian)
    if rough:
        differentiate(net, &e.scratch, True, weights, q.system.scale, rough, jacobian)
    # Slopes may be infinite or NaN: at the edge of a root's domain, say.
    for j in range(0 if net.singular else net.m * net.p, q.system.n_residuals * net.p):
        jacobian[j] = only(equal(jacobian[j], jacobian[j]), clip(jacobian[j], splat(-STEEPEST), splat(STEEPEST)))
