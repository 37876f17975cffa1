# The points that a row starts from, in order: those it was given, the table's, then the table's and random ones by
# turns. Between such starts from afar come hops from the best answer, and softened starts from where the last stuck.
from libc.math cimport INFINITY, isfinite
from libc.stdint cimport uint64_t

from capi.backsolve cimport BS_ANY

cdef enum:
    TABLE_TURNS = 8   # before the first random start; by then the table has shown its basins
    LIKELY_DRAWS = 2  # before the first from outside the domain
    MOST_LEAVES = 64  # that a look-up visits; more cost as much as a descent

cdef const float PROMISING = 3        # a start that scores over this many times the row's first is seldom the best
cdef const double SHORTEST_HOP = 0.1  # of the way to a random point; hops take turns at 1, 2 and 4 times that
cdef const uint64_t SEED_STEP = 1000003  # any large odd number


cdef enum Origin:
    # Of a start from afar.
    CHOSEN  # given, or from the table
    DRAWN   # at random from the region
    BOXED   # at random from a box, which may reach past it


cdef enum Kind:
    AFAR
    HOP
    SOFTENED


cdef struct Restarts:
    # All 0 for a new row.
    int n_starts
    int n_softened, n_hops, n_drawn  # of those
    bint handed       # the first was a point that the shortcut had got to
    Kind kind         # of the latest
    Origin origin     # of the latest from afar
    bint table_spent  # it has no start left that is far from the remembered points
    float first_score


cdef inline int given_starts(Row row) noexcept nogil:
    return (x0_of(row) != NULL) + (row.problem.options.prefer != BS_ANY)


cdef void start_at_random(Restarts* restarts, Starts* starts, Row row, bint may_stray, double* point) noexcept nogil:
    """Likely points take turns with ones from boxes of 1, 2, 4 and 8 times the region's width."""
    cdef int turn = restarts.n_drawn
    cdef bint boxed = may_stray and turn >= LIKELY_DRAWS and turn % 2 == 0
    cdef double size = 1 << (turn // 2 % 4) if boxed else 1 if turn % 4 == 3 else starts.table.size
    draw_start(starts, row, boxed, size, SEED_STEP * turn + 4, point)
    restarts.origin, restarts.n_drawn = BOXED if boxed else DRAWN, turn + 1


cdef void start_by_hop(Restarts* restarts, Starts* starts, Row row, const double* best, double* point) noexcept nogil:
    """The best answer, moved towards a likely point, so that it keeps the domain's relations."""
    cdef double share = SHORTEST_HOP * (1 << restarts.n_hops % 3)
    cdef int i
    draw_start(starts, row, False, 1, SEED_STEP * restarts.n_hops + 5, point)
    for i in range(row.problem.p):
        point[i] = best[i] + share * (point[i] - best[i])
    restarts.n_hops += 1


cdef void start_at_x0(Restarts* restarts, Starts* starts, Row row, double* point) noexcept nogil:
    """The table's start supplies what x0 leaves out."""
    cdef const double* x0 = x0_of(row)
    cdef bint complete = True
    cdef double value
    cdef int i
    for i in range(row.problem.p):
        complete &= isfinite(x0[i]) != 0
    if not complete and look_up_start(starts, row, starts.table.first_search, 0, point) == INFINITY:
        start_at_random(restarts, starts, row, False, point)
    for i in range(row.problem.p):
        value = clamp(x0[i], lower_bound(row, i), upper_bound(row, i))
        if isfinite(value):
            point[i] = value


cdef bint start_in_turn(
    Restarts* restarts, Starts* starts, Row row, bint may_stray, bint only_promising, double* point
) noexcept nogil:
    """The next start from afar. False if only_promising and the table has no such start left."""
    cdef int turn = restarts.n_starts - restarts.n_softened - restarts.n_hops - restarts.handed - given_starts(row)
    cdef int n_leaves = min(starts.table.first_search * (1 + turn) + turn, <int>MOST_LEAVES), i
    cdef float score
    restarts.origin = CHOSEN
    if turn < 0:
        for i in range(row.problem.p):
            point[i] = reference_of(row, i)
        return True
    if not restarts.table_spent and (turn < TABLE_TURNS or turn % 2 == 1 or only_promising):
        score = look_up_start(starts, row, n_leaves, restarts.n_starts, point)
        if turn == 0:
            restarts.first_score = score
        if score < INFINITY:
            return not only_promising or turn == 0 or score < PROMISING * restarts.first_score
        restarts.table_spent = turn >= TABLE_TURNS
    if only_promising:
        return False
    start_at_random(restarts, starts, row, may_stray, point)
    return True
