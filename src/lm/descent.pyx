# The state of every lane's descent. A lane is idle, or in exactly one of these stages:
#
#     stage      the trial point is         it is left by    for
#     fresh      to be taken as it is       judge_trials     waiting, or idle if the descent has ended
#     stepped    a step from x, on trial    judge_trials     waiting (taken); ready (taken with an updated Jacobian, or
#                                                            rejected); returning (rejected on an updated one); idle
#     returning  x again, for a Jacobian    judge_trials     waiting
#     waiting    x, just evaluated          note_jacobians   ready
#     ready      used up                    take_steps       stepped; fresh after a tangent or forced step
#
# set_course makes an idle lane fresh.
from core cimport Arena, clear_pieces
from simd.lanes cimport lane, mask_of, where


cdef struct Method:
    # What all lanes share.
    bint dual
    bint updates_jacobian    # by Broyden's formula, while steps go well
    bint measures_influence  # at each tangent step, in the dual form
    bint abandons_crawls     # a step that gains next to nothing is slow, however near the needed cost
    int max_steps


cdef struct Course:
    # One descent.
    double* start
    int steps            # that it counts as having taken already
    double pull          # if not 0, it opens with a tangent step, this share of the way to the centre
    double needed_cost   # it stalls unless it is closing in on this,
    int patience         # after so many slow steps
    bint polishes        # it never stalls, and takes a new Jacobian at every point
    bint correlated      # the problem's precision measures its steps, if that is no prior's
    double* metric       # (p) otherwise these weights do; NULL for ones


cdef struct Descent:
    const LeastSquares* system
    Method method
    Step step
    lane* trial
    lane cost, residual_cost  # at x, with and without the prior
    lane needed_cost, patience, steps, slow_steps
    unsigned fresh, stepped, returning, waiting, ready
    unsigned updated    # the Jacobian comes from Broyden's formula, until note_jacobians
    unsigned tangent    # as the course says, until take_steps
    unsigned polishing  # as the course says


cdef void lay_out_descent(Descent* d, Arena* arena, int p, int m, const Method* method) noexcept nogil:
    d.method, d.trial = method[0], take_lanes(arena, p)
    lay_out_step(&d.step, arena, p, m, method.dual)


cdef void open_descent(Descent* d, const LeastSquares* system) noexcept nogil:
    d.system = system
    clear_pieces(d.trial, d.step.active_rows)  # idle lanes compute too; keep them off slow garbage
    broadcast(d.step.metric, NULL, 1, system.p, 1)


cdef inline void set_course(Descent* d, int slot, const Course* course) noexcept nogil:
    cdef const LeastSquares* system = d.system
    write_point(d.trial, slot, system.p, course.start)
    if course.metric:
        write_point(d.step.metric, slot, system.p, course.metric)
    set_lane(&d.steps, slot, course.steps)
    set_lane(&d.slow_steps, slot, 0)
    set_lane(&d.needed_cost, slot, course.needed_cost)
    set_lane(&d.patience, slot, course.patience)
    if course.pull:
        set_lane(&d.step.pull, slot, course.pull)
        d.tangent |= 1 << slot
    if system.precision != NULL and not system.has_prior:
        d.step.correlated = with_slot(d.step.correlated, slot, course.correlated)
    d.polishing = with_slot(d.polishing, slot, course.polishes)
    d.fresh |= 1 << slot


cdef inline const lane* clip_trials(Descent* d) noexcept nogil:
    """The points that the caller is to evaluate next."""
    cdef const LeastSquares* system = d.system
    cdef int i
    for i in range(system.p):
        d.trial[i] = clip_exactly(d.trial[i], system.lower[i], system.upper[i])
    return d.trial


cdef inline lane* jacobian_to_fill(Descent* d) noexcept nogil:
    return d.step.jacobian


cdef inline void note_jacobians(Descent* d) noexcept nogil:
    """The caller has filled in those of the waiting lanes."""
    d.updated &= ~d.waiting
    d.ready, d.waiting = d.ready | d.waiting, 0


cdef void take_steps(Descent* d, unsigned forced) noexcept nogil:
    """Step the ready lanes. In the forced ones the step will be taken wherever it leads."""
    cdef const LeastSquares* system = d.system
    cdef Step* step = &d.step
    cdef unsigned tangent = d.tangent & d.ready, unjudged = (tangent | forced) & d.ready
    find_move(step, system, d.ready, set_quadratic(step, system, tangent))
    if tangent and d.method.measures_influence:
        measure_influence(step, system, mask_of(tangent))
    predict_fall(step, system, d.residual_cost)
    if tangent:
        step.approach = where(mask_of(tangent), -dot(step.move, step.slope, system.p), step.approach)
    make_move(step, system, mask_of(d.ready), d.trial)
    d.fresh |= unjudged
    d.stepped, d.tangent, d.ready = d.ready & ~unjudged, d.tangent & ~tangent, 0
