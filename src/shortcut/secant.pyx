# The shortcut's iteration, all in single precision on the sketch: Broyden's second method
# from a table entry, whose stored linearisation is the first inverse Jacobian H.
#
#     trial = x + H (wanted − f),   and with f' the features there,   H += (trial − x − H Δ) Δᵀ / |Δ|²,  Δ = f' − f
#
# It needs no Jacobian and no factorisation, but converges only from nearby.
from libc.stddef cimport ptrdiff_t

from simd.lanes cimport below, either, larger_singles, madd_singles, singles, smaller_singles, splat_singles

# Squares of whitened features, or of scaled inputs:
cdef const float CLOSE = 1e-12        # the gap that the next step should leave, for its point to be checked
cdef const float NOISE_FLOOR = 1e-10  # a gap that is mostly the sketch's rounding error
cdef const float DIVERGED = 1e10      # a gap at which a try ends at once, as it does at NaN
cdef const float STRAY = 1e-6         # a move cut by more than this at the bounds has left the entry's linearisation
cdef const float PROGRESS = 0.5       # of the gap, to count as such


cdef inline unsigned in_column(Slots slots, int c) noexcept nogil:
    return slots >> c * LEAF & (1 << LEAF) - 1


cdef inline int steps_in(const Secants* t, int slot) noexcept nogil:
    return <int>single_cell(&t.progress[slot // LEAF].n_steps, 0, slot % LEAF)[0]


cdef inline float share_of_gap_left(const Secants* t, int slot) noexcept nogil:
    cdef const Progress* progress = &t.progress[slot // LEAF]
    return single_cell(&progress.least, 0, slot % LEAF)[0] / single_cell(&progress.first, 0, slot % LEAF)[0]


cdef inline void propose_column(Secants* t, const ShortcutPlan* plan, int c, unsigned chosen) noexcept nogil:
    cdef int p = plan.problem.p, d = plan.table.features.count, n_columns = t.n_columns, i, k
    cdef const singles* inverse = t.inverse + c
    cdef Progress* progress = &t.progress[c]
    cdef singles zero = splat_singles(0), one = splat_singles(1)
    cdef singles size = zero, miss = zero, trespass = zero, length = zero, free
    cdef singles gap[FEATURES]
    cdef ptrdiff_t at
    for k in range(d):
        gap[k] = t.wanted[k * n_columns + c] - t.features[k * n_columns + c]
        size = madd_singles(gap[k], gap[k], size)
        miss = madd_singles(gap[k] * plan.table.features.worth[k], gap[k], miss)
    cdef unsigned fresh = in_column(t.fresh, c)
    cdef unsigned improved = chosen & (fresh | below(size, progress.least))
    for i in range(p):
        at = i * n_columns + c
        free = t.x[at]
        for k in range(d):
            free = madd_singles(inverse[0], gap[k], free)
            inverse += n_columns
        t.trial[at] = smaller_singles(t.bounds[p * n_columns + at], larger_singles(t.bounds[at], free))
        trespass = madd_singles(free - t.trial[at], free - t.trial[at], trespass)
        length = madd_singles(t.trial[at] - t.x[at], t.trial[at] - t.x[at], length)
        t.best[at] = either(improved, t.x[at], t.best[at])

    # An entry beyond the row's bounds is no nearer than its trespass.
    cdef singles distance = either(fresh, size + trespass, size)
    cdef unsigned advanced = chosen & (fresh | below(size, PROGRESS * progress.mark))
    cdef unsigned close = below(size * size / either(fresh, one, progress.latest) + trespass, splat_singles(CLOSE))
    cdef unsigned strays = below(splat_singles(STRAY), trespass)
    progress.n_steps = either(fresh, zero, either(chosen, progress.n_steps + 1, progress.n_steps))
    progress.n_idle = either(advanced, zero, either(chosen, progress.n_idle + 1, progress.n_idle))
    progress.first = either(fresh, distance, progress.first)
    progress.latest = either(chosen, distance, progress.latest)
    progress.least = either(improved, distance, progress.least)
    progress.mark = either(advanced, distance, progress.mark)
    close |= below(size + trespass, splat_singles(NOISE_FLOOR)) | below(miss + trespass, progress.enough)
    close &= chosen
    cdef unsigned going = below(size, splat_singles(DIVERGED))
    going &= fresh | below(length, splat_singles(plan.reach))
    going &= below(progress.n_idle, splat_singles(plan.patience))
    going &= below(progress.n_steps, splat_singles(plan.max_steps))
    if plan.problem.region.correlation.entries:  # a cut move breaks the domain's relations among the inputs
        going &= ~strays
    t.close |= <Slots>close << c * LEAF
    t.lost |= <Slots>(chosen & ~close & ~going) << c * LEAF
    t.stepping |= <Slots>(chosen & ~close & going) << c * LEAF
    t.displaced |= <Slots>(fresh & strays) << c * LEAF


cdef void propose(Secants* t, const ShortcutPlan* plan, Slots slots) noexcept nogil:
    """Set the next trial in these slots, and sort them into close, lost and stepping."""
    cdef int c
    t.stepping &= ~slots
    t.displaced &= ~slots
    for c in range(t.n_columns):
        if in_column(slots, c):
            propose_column(t, plan, c, in_column(slots, c))
    t.fresh = 0


cdef void learn_column(Secants* t, const ShortcutPlan* plan, int c) noexcept nogil:
    cdef int p = plan.problem.p, d = plan.table.features.count, n_columns = t.n_columns, i, k
    cdef unsigned moving = in_column(t.stepping, c), learning = moving & ~in_column(t.displaced, c)
    cdef singles* inverse = t.inverse + c
    cdef singles size = splat_singles(1e-30), error
    cdef singles change[FEATURES]
    cdef ptrdiff_t at
    for k in range(d):
        at = k * n_columns + c
        change[k] = t.reached[at] - t.features[at]
        size = madd_singles(change[k], change[k], size)
        t.features[at] = either(moving, t.reached[at], t.features[at])
    size = 1 / size
    for i in range(p):
        at = i * n_columns + c
        error = t.trial[at] - t.x[at]
        t.x[at] = either(moving, t.trial[at], t.x[at])
        for k in range(d):
            error = madd_singles(inverse[k * n_columns], -change[k], error)
        error = error * size
        for k in range(d):
            inverse[0] = either(learning, madd_singles(error, change[k], inverse[0]), inverse[0])
            inverse += n_columns


cdef void take_secant_steps(Secants* t, const ShortcutPlan* plan, const Scratch* scratch) noexcept nogil:
    """Move the stepping slots to their trials, and propose the next."""
    cdef const Features* features = &plan.table.features
    cdef int n_columns = t.n_columns, k, c
    cdef const singles* known
    run_sketch(&plan.sketch, scratch, t.trial, t.reached, n_columns)
    for k in range(features.n_components, features.count):
        known = t.trial + features.known[k - features.n_components] * n_columns
        for c in range(n_columns):
            t.reached[k * n_columns + c] = known[c] * <float>KNOWN_WEIGHT
    for c in range(t.n_columns):
        learn_column(t, plan, c)
    propose(t, plan, t.stepping)
