# The intervals that steps go for. Steps towards a range's very edge would near it from outside and never meet it, so
# they aim inside; and where the head can be undone, they aim at raw outputs.
#
# Outputs whose noise is far below the rest's, or the prior's width, make a stiff problem: its cost is a narrow curved
# valley, which steps can only crawl along. It is solved with that noise relaxed first, and then needs only a few more.
from capi.backsolve cimport BS_ANY
from simd.lanes cimport bits_of, lane, less, mask, mask_of, only, pop_lane, smaller, splat, where

cdef const double STIFF = 1e-3          # the least sigma over the largest, from which descents take hundreds of steps
cdef const double RELAXED_NOISE = 1e-2  # of the largest; the mode moves by about its square

# Margins inside a range's edge, in spreads of the output:

cdef const double WIDE_MARGIN = 1e-2    # when any answer will do, so that one step usually crosses the edge
cdef const double NARROW_MARGIN = 1e-4  # when the answer is to stay near a reference
cdef const double LEAST_MARGIN = 1e-10  # when the range has proved hard to meet
cdef const double USABLE_SLACK = 0.98   # what is left of a value's slack covers the last step's error


cdef inline Aim first_aim(const Problem* problem) noexcept nogil:
    return LEAST_MISFIT if problem.options.noisy else WELL_INSIDE


cdef inline bint is_stiff(Row row) noexcept nogil:
    cdef const Question* q = row.question
    return row.problem.options.noisy and lane_value(&q.noise_unit, row.slot) < STIFF * lane_value(&q.loosest, row.slot)


cdef bint aim_raw(Question* q, int slot, double margin, bint apply) noexcept nogil:
    """Set a lane's aims for the raw outputs, or only check that every target lies in the head's range."""
    cdef LeastSquares* system = &q.system
    cdef bint well_inside = q.aims[slot] == WELL_INSIDE
    cdef double room, low, high, spread, inset
    cdef int j
    for j in range(q.problem.m):
        if lane_value(&q.weight[j], slot) == 0:
            continue
        room = (0.5 if well_inside else USABLE_SLACK) * lane_value(&q.slack[j], slot)
        low, high = lane_value(&q.low[j], slot) - room, lane_value(&q.high[j], slot) + room
        if not undo_head_between(q.problem.net, j, &low, &high):
            return False
        spread = q.problem.survey.aim_spread[j]
        inset = 0 if room else min(0.25 * (high - low), margin * spread)
        if room and well_inside and high - low < 1e-3 * spread:  # a value is cheaper to step to than a thin range
            low = high = (low + high) / 2
        if apply:
            set_lane(&system.low[j], slot, low + inset)
            set_lane(&system.high[j], slot, high - inset)
            set_lane(&system.weight[j], slot, 1 / spread)
            q.ranged |= (low < high) << slot
    return True


cdef void separate_aims(Question* q) noexcept nogil:
    cdef LeastSquares* system = &q.system
    cdef int m = q.problem.m, n = system.n_residuals, j
    system.low, system.high, system.weight = q.room_for_aims, q.room_for_aims + n, q.room_for_aims + 2 * n
    for j in range(m):
        system.low[j], system.high[j], system.weight[j] = q.low[j], q.high[j], q.weight[j]
    for j in range(m, n):
        system.low[j] = system.high[j] = system.weight[j] = splat(0)
    q.has_aims = True


cdef void inset_aims(Question* q, unsigned lanes, Aim aim, double margin) noexcept nogil:
    cdef const Survey* survey = &q.problem.survey
    cdef LeastSquares* system = &q.system
    cdef mask chosen = mask_of(lanes), ranged = mask_of(0)
    cdef lane inset, weight
    cdef int j
    for j in range(q.problem.m):
        inset = smaller(0.25 * (q.high[j] - q.low[j]), splat(margin * survey.spread[j] + survey.rounding[j]))
        if aim == ANYWHERE:
            inset = inset - only(less(splat(0), q.weight[j]), USABLE_SLACK * q.slack[j])
        system.low[j] = where(chosen, q.low[j] + inset, system.low[j])
        system.high[j] = where(chosen, q.high[j] - inset, system.high[j])
        weight = q.weight[j]
        if aim == RELAXED:
            weight = smaller(weight, q.noise_unit * survey.inverse_spread[j] / (RELAXED_NOISE * q.loosest))
        system.weight[j] = where(chosen, weight, system.weight[j])
        ranged = ranged | less(system.low[j], system.high[j])
    q.ranged = bits_of(ranged)


cdef void take_aim(Question* q, unsigned lanes, Aim aim) noexcept nogil:
    cdef bint raw = q.problem.survey.raw
    cdef double margin = LEAST_MARGIN
    cdef int slot
    if aim == WELL_INSIDE:
        margin = WIDE_MARGIN if q.problem.options.prefer == BS_ANY else NARROW_MARGIN
    if not q.has_aims and (aim in (ANYWHERE, RELAXED) or raw or q.has_ranges):
        separate_aims(q)
    if q.has_aims:
        inset_aims(q, lanes, aim, margin)
    q.raw &= ~lanes
    while lanes:
        slot = pop_lane(&lanes)
        q.aims[slot] = aim
        if raw and aim != LEAST_MISFIT and aim_raw(q, slot, margin, False):
            q.raw |= aim_raw(q, slot, margin, True) << slot
    q.system.ranged = q.ranged | q.confined


cdef bint only_aim_keeps_off(Row row, double misfit) noexcept nogil:
    """Whether a misfit is so small that aiming well inside may be all that keeps the row from its target."""
    cdef const Question* q = row.question
    cdef double allowance = 0, room
    cdef int j
    for j in range(row.problem.m):
        if lane_value(&q.weight[j], row.slot):
            room = lane_value(&q.slack[j], row.slot) * row.problem.survey.inverse_spread[j] or WIDE_MARGIN
            allowance += room * room
    return misfit <= 2 * allowance
