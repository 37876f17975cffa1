# What a row's starts have shown so far, and whether that makes more of them pointless.
#
# Each count trades the time that hard rows take against the share of them that find their best answer. They were
# raised until that share stopped growing on the benchmark networks and on some forty random ones.
from libc.math cimport fabs

from capi.backsolve cimport BS_INVALID

cdef enum:
    # After the target was first met:
    NOISY_FRUITLESS = 2  # starts in a row that do not lower a plausible misfit
    REPEATS = 8  # for several solutions: starts in a row that find a known one, for each that is known and one more
    # While it is not met. A start that ends at the least misfit is a vote that there is none lower.
    HOPEFUL_STARTS = 4   # after these a start is also followed if it only lowers the least misfit
    FAR_VOTES = 12
    FAR_STARTS = 48
    NEAR_VOTES = 30      # a small miss hints at an answer, so it takes more to give up
    UNDISPUTED_STARTS = 3  # that end alike; the rest are then random,
    UNDISPUTED_DRAWS = 4   # and so many are enough
    CONFINED_STARTS = 8    # inside the domain, before the search leaves it: the table's turns
    IDLE_HOPS = 2  # between two starts from afar
    RETURNS = 6    # hops that come back to the best answer, before it is left alone

cdef const double FAR_MISFIT = 0.003  # for each output: a miss of 5% of its spread
cdef const double HOP_MISFIT = 3e-4   # for each output: a miss of 2%, which hints at an answer nearby
cdef const double SAME_MISFIT = 0.01  # relative; descents that are left early agree no better


cdef struct Tally:
    # All 0 for a new row.
    int n_met, n_since_met  # starts that met the target; and that came after the first such
    int n_fruitless         # in a row that did not lower a plausible misfit
    int n_votes
    int n_idle_hops         # in a row that did not lower the least misfit
    int n_returns           # hops that came back to it
    bint disputed           # two starts have ended at different misfits


cdef inline int votes_of(Origin origin, Row row) noexcept nogil:
    """Random starts are independent, so they count double. Past the region only those from a box have looked."""
    if leaves_region(row):
        return 2 if origin == BOXED else 0
    return 1 if origin == CHOSEN else 2


cdef void count_start(
    Tally* tally, const Restarts* restarts, const Answers* answers, Row row, const Answer* answer, double needed_cost
) noexcept nogil:
    cdef bint met = is_met(answer.status)
    cdef double best = least_merit(answers)
    if answer.status == BS_INVALID:
        return
    tally.n_fruitless = 0 if met and (tally.n_met == 0 or answer.merit < needed_cost) else tally.n_fruitless + 1
    tally.n_since_met += tally.n_met > 0
    tally.n_met += met
    tally.disputed |= answers.count > 0 and not fabs(answer.merit - best) <= SAME_MISFIT * best
    if answer.merit < (1 - SAME_MISFIT) * best:
        tally.n_votes = tally.n_returns = tally.n_idle_hops = 0
    elif answer.merit <= (1 + SAME_MISFIT) * best:
        if restarts.kind == HOP:
            tally.n_returns += 1
        elif restarts.kind == AFAR:
            tally.n_votes += votes_of(restarts.origin, row)


cdef inline bint is_far(const Answers* answers, Row row) noexcept nogil:
    """Whether the best answer so far misses by too much to hint at one that is met."""
    return row.problem.options.noisy or least_merit(answers) > FAR_MISFIT * count_targets(row)


cdef bint is_undisputed(const Tally* tally, const Restarts* restarts, const Answers* answers, Row row) noexcept nogil:
    """Whether every start has ended at one large misfit. Random starts test that better than the table's."""
    if tally.disputed or answers.count == 0 or restarts.n_starts - given_starts(row) < UNDISPUTED_STARTS:
        return False
    return is_far(answers, row) and not leaves_region(row)


cdef bint seems_out_of_reach(
    const Tally* tally, const Restarts* restarts, const Answers* answers, Row row
) noexcept nogil:
    if is_undisputed(tally, restarts, answers, row) and restarts.n_drawn >= UNDISPUTED_DRAWS:
        return True
    if not is_far(answers, row):
        return tally.n_votes >= NEAR_VOTES
    return tally.n_votes >= FAR_VOTES or restarts.n_starts - restarts.n_softened >= FAR_STARTS << leaves_region(row)


cdef bint is_worth_a_hop(const Tally* tally, const Restarts* restarts, const Answers* answers, Row row) noexcept nogil:
    if tally.n_met or restarts.n_starts < HOPEFUL_STARTS or row.problem.options.noisy:
        return False
    return (tally.n_idle_hops < IDLE_HOPS and tally.n_returns < RETURNS
            and least_merit(answers) < HOP_MISFIT * count_targets(row))


cdef inline bint is_worth_softening(const Tally* tally, const Restarts* restarts, Row row) noexcept nogil:
    if row.problem.survey.kink_widths == NULL or row.problem.options.max_iter <= 2 * SOFT_STEPS:
        return False
    return tally.n_met == 0 and restarts.kind == AFAR and restarts.n_starts >= max(given_starts(row), 2)
