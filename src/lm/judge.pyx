# Takes or rejects every lane's trial point, adapts the damping, and decides which descents have ended.
#
# A step's gain is its fall in cost over the fall that the model predicted. The limits 1/4 and 3/4 on it are Moré's.
from simd.lanes cimport (
    at_most, bits_of, clip, lane, larger, less, madd, magnitude, mask, mask_of, only, root, smaller, splat, where,
)

cdef const double FIRST_DAMPING = 0.003  # times the residual's norm, up to 1: starts are near, so begin near Newton
cdef const double SETTLED = 1e-6  # converged: the model promises at most this share of the cost
cdef const double REUSE = 0.05    # a step that leaves at most this share of the cost shows a Jacobian fit to keep
# Another start is cheaper than a slow descent. A step is slow if it closes less than SLOW of the gap to the needed
# cost, or gains less than CRAWL of the cost. One whose model promises less than HOPELESS of the gap counts as several.
cdef const double SLOW = 0.2, CRAWL = 0.002, HOPELESS = 0.05, HOPELESS_STEPS = 3


cdef struct Trial:
    # What the caller found at the trial points.
    const lane* value
    lane cost, residual_cost
    unsigned met  # good enough: these are taken, and end their descents


cdef struct Outcome:
    # Sets of lanes.
    unsigned taken    # x has moved to the trial point
    unsigned met      # and that is good enough
    unsigned settled  # converged
    unsigned ended    # met, settled, stalled or out of steps; now idle


cdef void update_jacobian(Step* step, const LeastSquares* system, unsigned lanes, const lane* value) noexcept nogil:
    """Broyden's update: the least change that makes the Jacobian agree with the step just taken."""
    cdef const lane* move = step.move
    cdef mask chosen = mask_of(lanes)
    cdef lane inverse = 1 / dot(move, move, system.p), error
    cdef lane* row = step.jacobian
    cdef int i, j
    for j in range(system.n_residuals):
        error = madd(value[j] - step.value[j], system.weight[j], -step.change[j]) * inverse
        for i in range(system.p):
            row[i] = where(chosen, madd(error, move[i], row[i]), row[i])
        row += system.p


cdef void judge_steps(Descent* d, const Trial* trial, Outcome* outcome) noexcept nogil:
    """Adapt the damping, and see which lanes have converged or stalled."""
    cdef Step* step = &d.step
    cdef mask stepped = mask_of(d.stepped), exact = mask_of(d.stepped & ~d.updated)
    cdef lane fall = d.cost - trial.cost
    cdef mask improved = stepped & less(splat(0), fall)
    cdef lane gain = where(less(splat(0), step.predicted), larger(fall / step.predicted, splat(-8)), splat(-1))
    cdef mask good = improved & less(splat(0.75), gain), poor = exact & ~less(splat(0.25), gain)

    # A step that the model foretold well, and that damping kept short, says nothing about convergence.
    cdef lane damped = step.damping * step.length
    cdef mask held_back = good & less(step.curvature, damped)
    outcome.settled = bits_of(exact & ~held_back & ~less(SETTLED * d.cost, magnitude(step.predicted)))

    # After a poor step, add the damping that would have ended it at the least of a parabola through its ends.
    # After a good one, cut the damping with the residual, so that the last steps converge quadratically.
    cdef lane raised = madd((step.curvature + damped) / step.length, 1 - gain, step.damping)
    cdef lane cut_by = where(less(magnitude(gain - 1), splat(0.01)), splat(0.03), splat(0.3))
    cdef lane lowered = step.damping * root(trial.cost / d.cost) * where(good, cut_by, splat(1))
    step.damping = clip(where(poor, larger(raised, 2 * step.damping), where(improved, lowered, step.damping)),
                        splat(1e-30), splat(1e60))

    # Close to a needed cost that is not 0, the model can be trusted to say whether that is within reach.
    cdef lane gap = d.cost - d.needed_cost
    cdef lane promise = larger(HOPELESS * gap, smaller(gap, 0.5 * d.needed_cost))
    cdef double crawl = CRAWL if d.method.abandons_crawls else 0
    cdef lane expected = larger(SLOW * gap, crawl * d.cost)
    cdef mask hopeless = less(step.predicted, promise) & less(damped, step.curvature)
    cdef mask slow = exact & ~held_back & less(splat(0), expected) & (hopeless | ~less(expected, fall))
    d.slow_steps = where(slow, d.slow_steps + where(hopeless, splat(HOPELESS_STEPS), splat(1)),
                         where(exact, larger(d.slow_steps - 1, splat(0)), d.slow_steps))
    d.steps = d.steps + only(stepped, splat(1))
    outcome.taken |= bits_of(improved)


cdef inline void move_to_trials(Descent* d, const Trial* trial, mask moving) noexcept nogil:
    cdef Step* step = &d.step
    cdef int i, j
    for i in range(d.system.p):
        step.x[i] = where(moving, d.trial[i], step.x[i])
    for j in range(d.system.n_residuals):
        step.value[j] = where(moving, trial.value[j], step.value[j])
    d.cost, d.residual_cost = where(moving, trial.cost, d.cost), where(moving, trial.residual_cost, d.residual_cost)
    step.damping = where(mask_of(d.fresh), FIRST_DAMPING * clip(root(d.cost), splat(1e-10), splat(1)), step.damping)


cdef inline unsigned find_ended(const Descent* d, const Outcome* outcome) noexcept nogil:
    cdef unsigned stalled = bits_of(at_most(d.patience, d.slow_steps)) & ~d.polishing
    cdef unsigned spent = bits_of(at_most(splat(d.method.max_steps), d.steps) | ~finite(d.cost))
    return outcome.met | outcome.settled | stalled | spent


cdef inline Outcome judge_trials(Descent* d, const Trial* trial, unsigned forced) noexcept nogil:
    """Move to the trial points that are new or better. A lane with a tangent or forced step ahead does not end."""
    cdef Outcome outcome = Outcome(d.fresh | trial.met & d.stepped, 0, 0, 0)
    cdef unsigned judged = d.fresh | d.stepped, updated = 0
    cdef int i
    if d.stepped:
        judge_steps(d, trial, &outcome)
    if d.method.updates_jacobian:
        updated = d.stepped & ~trial.met & ~d.polishing & bits_of(less(trial.cost, REUSE * d.cost))
        if updated:
            update_jacobian(&d.step, d.system, updated, trial.value)
    move_to_trials(d, trial, mask_of(outcome.taken))
    outcome.met = trial.met & outcome.taken
    outcome.ended = judged & ~d.tangent & ~forced & find_ended(d, &outcome)

    # After a rejected step an exact Jacobian still holds. An updated one must be taken again, back at x.
    d.waiting |= d.returning | outcome.taken & ~updated & ~outcome.ended
    d.returning = d.stepped & ~outcome.taken & d.updated & ~outcome.ended
    d.ready = judged & ~(d.waiting | d.returning | outcome.ended)
    d.updated = d.updated & ~outcome.taken | updated
    d.fresh = d.stepped = 0
    for i in range(d.system.p if d.returning else 0):
        d.trial[i] = where(mask_of(d.returning), d.step.x[i], d.trial[i])
    return outcome
