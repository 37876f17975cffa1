# Keeps a descent inside the domain. Each of the monitor's limits is one more output with a range, and each of its
# relations one more with a value. In a lane that is not confined they have no weight.
from libc.math cimport fabs

from capi.backsolve cimport BS_NOVELTY_EDGE
from simd.lanes cimport lane, larger, mask, mask_of, root, splat, where

cdef const double AIMED_EDGE = 0.97  # of the edge, since steps near a limit from outside
# Noisy targets pull against the limits even at their best fit.
cdef const double EDGE_SIGMAS = 5  # what reaching the true edge counts for: more than noise explains, but not stiff
cdef const double RELATION_WEIGHT = 3e3  # times √noise_unit; a pull of five sigmas then leaves 1e-6 of a relation
cdef const double NO_SLOPE = 1e-6  # of a relation by an input: below this it is the rounding of the relation's own fit


cdef void confine(Question* q, unsigned lanes, bint confined) noexcept nogil:
    cdef LeastSquares* system = &q.system
    cdef int first_relation = system.n_residuals - q.problem.net.n_relations, j
    cdef lane limit_weight = splat(confined), relation_weight = limit_weight
    cdef mask chosen = mask_of(lanes)
    if q.problem.options.noisy and confined:
        limit_weight = q.noise_unit * (EDGE_SIGMAS / ((1 - AIMED_EDGE) * BS_NOVELTY_EDGE))
        relation_weight = RELATION_WEIGHT * larger(root(q.noise_unit), q.noise_unit)
    for j in range(q.problem.m, first_relation):
        system.low[j] = where(chosen, splat(-1e30 * confined), system.low[j])
        system.high[j] = where(chosen, splat(AIMED_EDGE * BS_NOVELTY_EDGE * confined), system.high[j])
        system.weight[j] = where(chosen, limit_weight, system.weight[j])
    for j in range(first_relation, system.n_residuals):
        system.weight[j] = where(chosen, relation_weight, system.weight[j])
    q.confined = q.confined | lanes if confined else q.confined & ~lanes
    system.ranged = q.ranged | q.confined


cdef int count_binding_relations(Row row, const lane* jacobian) noexcept nogil:
    """Those that take a freedom away: in a confined lane, the ones in which some input can move."""
    cdef const LeastSquares* system = &row.question.system
    cdef int count = 0, i, j
    cdef double slope
    cdef bint moves
    for j in range(system.n_residuals - row.problem.net.n_relations, system.n_residuals if is_confined(row) else 0):
        for i in range(system.p):
            slope = fabs(lane_value(&jacobian[j * system.p + i], row.slot))
            moves = lane_value(&system.lower[i], row.slot) < lane_value(&system.upper[i], row.slot)
            if moves and slope > NO_SLOPE * lane_value(&system.weight[j], row.slot):
                count += 1
                break
    return count
