# The solver's loop. Each lane holds one row, and is refilled as soon as that row ends. A cycle evaluates one point in
# every lane, has lm/ judge it, asks search/ what follows where a descent has ended, and steps the others.
from libc.stddef cimport ptrdiff_t
from libc.string cimport memset

from capi.backsolve cimport bs_batch
from core cimport Arena, take_doubles
from simd.lanes cimport LANES, count_lanes, lane, mask_of, only, pop_lane, splat, where


cdef struct Solver:
    const Plan* plan
    Question question
    Evaluation evaluation
    Descent descent
    Starts starts
    Search searches[LANES]
    double* point      # (p) for a report
    lane n_evals
    lane misfit        # at each descent's x
    unsigned inside    # likewise
    unsigned busy      # from refill until the row's delivery
    unsigned watched   # from a request to report its start, until the next cycle


cdef void lay_out_solver(Solver* s, Arena* arena, const Plan* plan) noexcept nogil:
    cdef const Problem* problem = &plan.problem
    cdef int slot
    memset(s, 0, sizeof(Solver))
    s.plan, s.point = plan, take_doubles(arena, problem.p)
    lay_out_question(&s.question, arena, problem)
    lay_out_descent(&s.descent, arena, problem.p, problem.n_residuals, &plan.method)
    take_evaluation(&s.evaluation, arena, problem)
    lay_out_starts(&s.starts, arena, &plan.table, problem.m)
    for slot in range(LANES):
        lay_out_search(&s.searches[slot], arena, Row(problem, &s.question, slot), plan.rules, &s.starts)


cdef void open_solver(Solver* s, Arena* arena, const Plan* plan, const bs_batch* batch) noexcept nogil:
    lay_out_solver(s, arena, plan)
    open_question(&s.question, &plan.problem, batch)
    open_descent(&s.descent, &s.question.system)
    open_starts(&s.starts, &s.question)


cdef inline void grant_request(Solver* s, int slot) noexcept nogil:
    cdef const Request* request = &s.searches[slot].request
    if request.aim != s.question.aims[slot]:
        take_aim(&s.question, 1 << slot, request.aim)
    if request.confined != is_confined(s.searches[slot].row):
        confine(&s.question, 1 << slot, request.confined)
    if request.held:
        hold_inputs(&s.question, slot, request.held)
    if request.softened:
        soften(&s.evaluation, slot)
    if request.revisits:  # the next cycle counts it again
        set_lane(&s.n_evals, slot, lane_value(&s.n_evals, slot) - 1)
    s.watched |= request.watched << slot
    set_course(&s.descent, slot, &request.course)


cdef void refill(Solver* s, Backlog* backlog) noexcept nogil:
    """Give waiting rows to the idle lanes."""
    cdef unsigned idle = ~s.busy & ALL_LANES, lanes = 0
    cdef Waiting* taken[LANES]
    cdef ptrdiff_t rows[LANES]
    cdef int slot
    while idle and backlog.count:
        slot = pop_lane(&idle)
        lanes |= 1 << slot
        backlog.count -= 1
        taken[slot] = &backlog.rows[backlog.count]
        rows[slot] = taken[slot].index
        set_lane(&s.n_evals, slot, taken[slot].n_evals)
    cdef unsigned valid = pose_rows(&s.question, lanes, rows)
    take_aim(&s.question, valid, first_aim(&s.plan.problem))
    if s.plan.problem.net.monitor:
        confine(&s.question, valid, True)
    locate_rows(&s.starts, &s.question, valid)
    s.busy |= valid
    while lanes:
        slot = pop_lane(&lanes)
        if valid >> slot & 1:
            begin_search(&s.searches[slot], taken[slot].start)
            grant_request(s, slot)
        else:
            deliver(s.searches[slot].row, NULL, NULL, 0, taken[slot].n_evals)


cdef Report report_on(Solver* s, int slot, const Outcome* outcome) noexcept nogil:
    cdef const Descent* d = &s.descent
    cdef lane* influence = s.descent.step.influence if d.method.measures_influence else NULL
    cdef double prior = lane_value(&d.cost, slot) - lane_value(&d.residual_cost, slot)
    cdef Ending ending = Ending(
        d.step.x, d.step.value, d.step.jacobian, lane_value(&s.misfit, slot), prior, <int>lane_value(&d.steps, slot),
        outcome.met >> slot & 1, outcome.settled >> slot & 1, s.inside >> slot & 1, d.polishing >> slot & 1,
    )
    read_point(d.step.x, slot, s.plan.problem.p, s.point)
    return Report(judge_ending(s.searches[slot].row, &ending), s.point, ending.met, lane_value(&d.step.approach, slot),
                  influence)


cdef inline void end_descent(Solver* s, int slot, const Outcome* outcome) noexcept nogil:
    cdef const bs_batch* batch = s.question.batch
    cdef ptrdiff_t index = s.question.rows[slot], p = s.plan.problem.p
    cdef Search* search = &s.searches[slot]
    cdef Report ended
    if s.plan.rules.takes_first_met and (outcome.met & s.inside) >> slot & 1:
        read_point(s.descent.step.x, slot, p, batch.x + index * p)
        deliver_met(batch, index, lane_value(&s.misfit, slot), lane_value(&s.n_evals, slot))
    else:
        ended = report_on(s, slot, outcome)
        if continue_search(search, &ended):
            grant_request(s, slot)
            return
        deliver(search.row, search.answers.ranked, search.answers.points, search.answers.count,
                lane_value(&s.n_evals, slot))
    s.busy &= ~(1 << slot)


cdef inline bint jacobians_are_due(const Solver* s, bint more_rows) noexcept nogil:
    """A Jacobian and a step have a fixed cost. Lanes wait while the idle share of a forward pass is less than that of
    those. Waiting changes when a row is solved, never how."""
    cdef const Plan* plan = s.plan
    cdef int n_waiting = count_lanes(s.descent.waiting)
    cdef int n_others = (LANES if more_rows else count_lanes(s.busy)) - n_waiting
    return n_waiting and n_waiting * plan.work.forward >= n_others * (plan.work.jacobian_overhead + plan.step_work)


cdef double run_cycle(Solver* s, bint more_rows) noexcept nogil:
    """Returns the work done."""
    cdef const Plan* plan = s.plan
    cdef Descent* d = &s.descent
    cdef Evaluation* e = &s.evaluation
    cdef double work = plan.work.forward
    cdef Report started
    cdef int slot
    s.n_evals = s.n_evals + only(mask_of(d.fresh | d.stepped), splat(1))
    cdef Trial trial = evaluate_points(e, &s.question, clip_trials(d))
    cdef Outcome outcome = judge_trials(d, &trial, e.softened)
    s.misfit = where(mask_of(outcome.taken), e.misfit, s.misfit)
    s.inside = s.inside & ~outcome.taken | e.inside & outcome.taken

    cdef unsigned lanes = s.watched & ~outcome.ended
    s.watched = 0
    while lanes:
        slot = pop_lane(&lanes)
        started = report_on(s, slot, &outcome)
        note_start(&s.searches[slot], &started)
    lanes = outcome.ended
    while lanes:
        end_descent(s, pop_lane(&lanes), &outcome)

    if jacobians_are_due(s, more_rows):
        lanes = d.waiting & ~d.polishing if plan.work.single else 0
        linearise(e, &s.question, s.question.system.weight, d.waiting & ~lanes, lanes, jacobian_to_fill(d))
        note_jacobians(d)
        work += plan.work.jacobian
    lanes = d.ready
    if lanes:
        take_steps(d, e.softened)
        if e.softened:
            harden(e, lanes)
        work += 2 * plan.step_work
    return work
