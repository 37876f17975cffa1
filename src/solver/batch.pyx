# Takes a batch's rows through the shortcut, where it applies, what is left of them through the solver, and all of them
# through the covariances, if those are wanted.
from capi.backsolve cimport BS_ERROR_STOPPED, BS_OK, bs_batch
from core cimport Arena, open_arena
from simd.lanes cimport LANES


cdef size_t measure_workspace(const Plan* plan) noexcept nogil:
    cdef Solver solver
    cdef Backlog backlog
    cdef Shortcut shortcut
    cdef Covariances covariances
    cdef Arena solving = open_arena(NULL), after = open_arena(NULL)
    lay_out_solver(&solver, &solving, plan)
    open_backlog(&backlog, &solving, plan.problem.p)
    if plan.has_shortcut:
        lay_out_shortcut(&shortcut, &solving, &plan.shortcut, SLOTS)
    if plan.problem.options.covariance:
        lay_out_covariances(&covariances, &after, &plan.problem)
    return max(solving.used, after.used)


cdef int solve_rows(const Plan* plan, const bs_batch* batch, Pacer* pacer, void* workspace) noexcept nogil:
    cdef Solver s
    cdef Backlog backlog
    cdef Shortcut shortcut
    cdef Arena arena = open_arena(workspace)
    cdef double work
    open_solver(&s, &arena, plan, batch)
    open_backlog(&backlog, &arena, plan.problem.p)
    cdef bint cuts_short = plan.has_shortcut and open_shortcut(&shortcut, &arena, &plan.shortcut, batch, &backlog)
    while True:
        while not cuts_short and backlog.count < LANES and backlog.next_row < batch.n_rows:
            queue_row(&backlog, backlog.next_row, 0, NULL)
            backlog.next_row += 1
        if cuts_short and backlog.count < LANES and has_work(&shortcut):
            advance_shortcut(&shortcut)
            work = 3 * COLUMNS * plan.work.forward
        elif s.busy or backlog.count:
            if s.busy != ALL_LANES and backlog.count:
                refill(&s, &backlog)
            work = run_cycle(&s, backlog.count or backlog.next_row < batch.n_rows)
        else:
            return BS_OK
        if is_stopped(pacer, work):
            return BS_ERROR_STOPPED


cdef int invert_batch(const void* plan, const bs_batch* batch, void* workspace) noexcept nogil:
    cdef Pacer pacer = Pacer(batch.stop, batch.stop_data, 0, False)
    cdef int error = solve_rows(<const Plan*>plan, batch, &pacer, workspace)
    if error or batch.covariance == NULL:
        return error
    return find_covariances(&(<const Plan*>plan).problem, batch, &pacer, workspace)
