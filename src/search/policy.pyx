# Joins the strategies into the life of a row:
#
#     seek from one start after another → (with a reference: improve each answer that is met)
#         → polish the answers that were left unsettled → finish
#
# Where there is a domain, the seeking is confined to it. Only if that meets nothing does it go on freely.
from libc.string cimport memset

from capi.backsolve cimport BS_SOLVED, BS_SPARSE, bs_options
from core cimport Arena, take, take_doubles
from options cimport WITH_REFERENCE, plan_options

cdef enum:
    FIRST_PATIENCE = 3  # slow steps after which a start is left. It grows by one with every eight starts.

cdef const double LEAST_GAIN = 1e-3  # of the least misfit: a start that promises less is on its way to the same minimum


cdef struct SearchRules:
    bint patient   # max_starts was given, so a row that could do better uses them all
    bint improves  # met answers, towards a reference
    bint takes_first_met  # one answer is wanted, and any that meets an exact target will do


cdef struct Search:
    Row row
    SearchRules rules
    Starts* starts
    Request request
    Answers answers
    Restarts restarts
    Tally tally
    bint confined
    bint improving  # the last descent was for the incumbent
    Incumbent incumbent
    Sparse sparse


cdef inline SearchRules choose_rules(const bs_options* options) noexcept nogil:
    cdef unsigned chosen = plan_options(options)
    return SearchRules(options.max_starts > 0, chosen & WITH_REFERENCE, chosen == 0)


cdef void lay_out_search(Search* s, Arena* arena, Row row, SearchRules rules, Starts* starts) noexcept nogil:
    cdef size_t p = row.problem.p, places = row.problem.options.n_solutions
    s.row, s.rules, s.starts, s.request.course.start = row, rules, starts, take_doubles(arena, p)
    s.answers.ranked, s.answers.points = <Answer*>take(arena, places * sizeof(Answer)), take_doubles(arena, places * p)
    if rules.improves:
        s.incumbent.x, s.incumbent.spare = take_doubles(arena, p), take_doubles(arena, 2 * p)
        s.request.course.metric = take_doubles(arena, p)
    if is_sparse(s):
        s.request.held, s.sparse.tried = <char*>take(arena, p), <char*>take(arena, p)


cdef inline bint is_sparse(const Search* s) noexcept nogil:
    return s.row.problem.options.prefer == BS_SPARSE


cdef void raise_the_bar(Search* s) noexcept nogil:
    """Set the cost that the next start must be closing in on, to be worth following."""
    cdef const bs_options* options = &s.row.problem.options
    cdef Request* request = &s.request
    cdef double last
    request.course.needed_cost = plausible_cost(s.row, 0)
    if options.noisy and has_met(&s.answers, options.n_solutions) and not s.rules.improves:
        last = s.answers.ranked[options.n_solutions - 1].merit  # 0.1 of chi-square is no difference
        request.course.needed_cost = last - min(cost_of_chi_square(s.row, 0.1), SAME_MISFIT * last)
    elif s.restarts.n_starts >= HOPEFUL_STARTS and s.tally.n_met == 0 and options.n_solutions == s.answers.count == 1:
        if request.aim != RELAXED and is_far(&s.answers, s.row):
            request.aim = LEAST_MISFIT
        if request.aim == LEAST_MISFIT or not aims_raw(s.row):  # otherwise the cost is no misfit
            request.course.needed_cost = max(request.course.needed_cost, (1 - LEAST_GAIN) * least_merit(&s.answers))


cdef inline void seek(Search* s) noexcept nogil:
    """Make the descent that has been asked for count as a start."""
    cdef Course* course = &s.request.course
    course.correlated, course.patience = s.restarts.origin != BOXED, FIRST_PATIENCE + s.restarts.n_starts // 8
    if is_stiff(s.row):
        s.request.aim = RELAXED
    if s.restarts.n_starts or not s.rules.takes_first_met:  # most rows of a plain batch never need this
        raise_the_bar(s)
        remember_point(s.starts, s.row, course.start)
    s.restarts.n_starts += 1


cdef inline void begin_search(Search* s, const double* handed) noexcept nogil:
    """For a row that was just posed and located. It goes on from the handed point, unless that is NULL."""
    cdef Request* request = &s.request
    memset(&s.restarts, 0, sizeof(Restarts))
    memset(&s.tally, 0, sizeof(Tally))
    s.answers.count = s.answers.n_repeats = s.sparse.n_supports = 0
    s.improving, s.restarts.handed = False, handed != NULL
    request.aim, request.course.needed_cost, request.course.polishes = first_aim(s.row.problem), 0, False
    s.confined = request.confined = s.row.problem.net.monitor != NULL and count_free(s.row) > 0
    if s.rules.improves:
        set_plain_metric(s.row, request.course.metric)
    if request.held:
        memset(request.held, 0, s.row.problem.p)
    start_there(request)
    if handed:
        resume_at(request, handed, s.row.problem.p, 0)
    elif x0_of(s.row):
        start_at_x0(&s.restarts, s.starts, s.row, request.course.start)
        request.watched = True  # so that no answer is worse than x0, whatever the steps aim at
    else:
        start_in_turn(&s.restarts, s.starts, s.row, True, False, request.course.start)
    seek(s)


cdef inline void note_start(Search* s, const Report* report) noexcept nogil:
    offer(&s.answers, s.row, report.answer, report.x)


cdef bint has_enough(const Search* s) noexcept nogil:
    """Whether the answers so far make further starts pointless."""
    cdef const bs_options* options = &s.row.problem.options
    if options.n_solutions > 1 and s.answers.n_repeats >= REPEATS * (s.answers.count + 1) and not s.rules.patient:
        return True
    if not has_met(&s.answers, options.n_solutions):
        return False
    if not options.noisy and not s.rules.improves:
        return True
    if options.n_solutions > 1 or s.restarts.n_starts < given_starts(s.row):
        return False
    cdef double merit = s.answers.ranked[0].merit
    cdef bint unbeatable, tired
    if is_sparse(s):
        unbeatable, tired = is_sparsest(s.row, merit), s.tally.n_since_met >= SPARSE_STARTS
    elif s.rules.improves:
        unbeatable, tired = merit == 0, s.tally.n_since_met >= NEAREST_STARTS
    else:
        unbeatable, tired = merit < DEFAULT_TOL * DEFAULT_TOL, s.tally.n_fruitless >= NOISY_FRUITLESS
    return unbeatable or tired and not s.rules.patient


cdef bint start_again(Search* s, const double* last_end) noexcept nogil:
    cdef const bs_options* options = &s.row.problem.options
    cdef Restarts* restarts = &s.restarts
    cdef Tally* tally = &s.tally
    cdef double* point = s.request.course.start
    cdef bint thrifty = options.n_solutions == 1 and not s.rules.patient, unmet = tally.n_met == 0
    cdef int share_inside = options.max_starts // 2 if s.rules.patient else 0  # either side gets half of a given number
    cdef bint only_promising = thrifty and options.noisy and not unmet and not s.rules.improves
    if restarts.n_starts - restarts.handed >= options.max_starts or has_enough(s):
        return False
    if s.confined and unmet and restarts.n_starts >= max(<int>CONFINED_STARTS, share_inside):
        return False
    if thrifty and unmet and seems_out_of_reach(tally, restarts, &s.answers, s.row):
        return False
    if is_worth_softening(tally, restarts, s.row):
        restarts.kind = SOFTENED
    else:
        restarts.kind = HOP if is_worth_a_hop(tally, restarts, &s.answers, s.row) else AFAR
    tally.n_idle_hops = tally.n_idle_hops + 1 if restarts.kind == HOP else 0
    start_there(&s.request)
    if restarts.kind == SOFTENED:
        resume_at(&s.request, last_end, s.row.problem.p, SOFT_STEPS)
        s.request.softened, restarts.n_softened = True, restarts.n_softened + 1
    elif restarts.kind == HOP:
        start_by_hop(restarts, s.starts, s.row, s.answers.points, point)
    elif thrifty and unmet and is_undisputed(tally, restarts, &s.answers, s.row):
        start_at_random(restarts, s.starts, s.row, True, point)
    elif not start_in_turn(restarts, s.starts, s.row, unmet, only_promising, point):
        return False
    seek(s)
    return True


cdef bint leave_domain(Search* s, const double* last_end) noexcept nogil:
    """Go on freely from the best point inside, which is no new start. False if it has no need to."""
    cdef Request* request = &s.request
    if not s.confined or s.tally.n_met:
        return False
    s.confined = False
    if s.answers.count and is_plausible(s.answers.ranked):  # polishing may be all that it lacks
        request.course.polishes = True
    else:
        request.confined = False
    memset(&s.tally, 0, sizeof(Tally))
    if s.answers.count:
        resume_at(request, s.answers.points, s.row.problem.p, s.answers.ranked.steps)
        remove_answer(&s.answers, s.row.problem.p, 0)
    else:
        resume_at(request, last_end, s.row.problem.p, 0)
    request.aim = RELAXED if is_stiff(s.row) else first_aim(s.row.problem)
    request.course.needed_cost = plausible_cost(s.row, 0)
    return True


cdef bint polish_next(Search* s) noexcept nogil:
    """Take up the best unsettled answer again, with the steps that its start had left."""
    cdef Answers* answers = &s.answers
    cdef int p = s.row.problem.p, place
    for place in range(answers.count):
        if answers.ranked[place].status == UNSETTLED:
            resume_at(&s.request, answers.points + place * p, p, answers.ranked[place].steps)
            s.request.aim = RELAXED if is_stiff(s.row) else LEAST_MISFIT
            s.confined = s.request.confined = False
            s.request.course.polishes, s.request.course.correlated = True, False
            remove_answer(answers, p, place)
            return True
    return False


cdef bint improve(Search* s, const Report* report) noexcept nogil:
    """Begin to improve a met answer, or go on with it. False when the incumbent is final."""
    cdef Incumbent* best = &s.incumbent
    if s.improving and is_sparse(s):
        return continue_sparse(&s.sparse, best, s.row, report, &s.request)
    if s.improving:
        return continue_nearest(best, s.row, report, &s.request)
    best.pull, best.n_tangent_steps = 1, 0
    s.request.confined = s.row.problem.net.monitor != NULL and report.answer.status == BS_SOLVED
    s.request.course.correlated, s.request.course.needed_cost = True, plausible_cost(s.row, 0)
    if is_sparse(s):
        return begin_sparse(&s.sparse, best, s.row, s.tally.n_met, report, &s.request)
    return begin_nearest(best, s.row, report, &s.request)


cdef bint continue_search(Search* s, const Report* report) noexcept nogil:
    """Take in how a descent ended. True if there is a new request; otherwise the answers are final."""
    cdef const Answer* answer = &report.answer
    cdef Request* request = &s.request
    if request.aim == RELAXED:
        resume_at(request, report.x, s.row.problem.p, answer.steps)
        request.aim = LEAST_MISFIT
        return True
    if not s.improving:
        remember_point(s.starts, s.row, report.x)
        count_start(&s.tally, &s.restarts, &s.answers, s.row, answer, request.course.needed_cost)
    if s.improving or is_met(answer.status) and s.rules.improves:
        s.improving = improve(s, report)
        if s.improving:
            return True
        request.confined = s.confined
        offer(&s.answers, s.row, s.incumbent.answer, s.incumbent.x)
    else:
        offer(&s.answers, s.row, answer[0], report.x)
        if answer.status == UNSETTLED and request.aim == WELL_INSIDE and only_aim_keeps_off(s.row, answer.misfit):
            resume_at(request, report.x, s.row.problem.p, answer.steps)
            request.aim = ANYWHERE
            return True
    return not request.course.polishes and (start_again(s, report.x) or leave_domain(s, report.x)) or polish_next(s)
