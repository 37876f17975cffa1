# Prepares what a network and its shared options allow to be done once.
from libc.stddef cimport ptrdiff_t
from libc.stdlib cimport calloc, free

from capi.backsolve cimport BS_ANY, BS_ERROR_MEMORY, BS_ERROR_VALUE, BS_OK, BS_SPARSE, bs_options
from core cimport Arena, Network, PlanHeader, open_arena, take_doubles

cdef enum:
    DEFAULT_MAX_ITER = 500    # a descent that is still going then is crawling along a valley
    DEFAULT_MAX_STARTS = 192  # a last resort; the rules in search/stopping.pyx nearly always end a row first
    STARTS_PER_SOLUTION = 16
    SMALL_SYSTEM = 24  # inputs up to which a domain's precision is used exactly, whatever the number of outputs


cdef struct Plan:
    PlanHeader header
    Problem problem
    Table table
    Method method
    SearchRules rules
    bint has_shortcut
    ShortcutPlan shortcut
    Work work
    double step_work


cdef void lay_out_plan(Plan* plan, Arena* arena, const Network* net, const bs_options* given) noexcept nogil:
    take_problem(&plan.problem, arena, net, given)
    take_features(&plan.table.features, arena, net.m)
    plan.has_shortcut = shortcut_applies(net, given)
    if plan.has_shortcut:
        plan.shortcut.sketch = take_sketch(arena, net, FEATURES)


cdef void fill_in_defaults(bs_options* options) noexcept nogil:
    options.n_solutions = max(options.n_solutions, 1)
    options.max_iter = options.max_iter or DEFAULT_MAX_ITER
    options.max_starts = options.max_starts or (
        DEFAULT_MAX_STARTS if options.n_solutions == 1 else STARTS_PER_SOLUTION * (2 + options.n_solutions)
    )


cdef void choose_method(Plan* plan) noexcept nogil:
    """Each part's form, by its cost."""
    cdef const Problem* problem = &plan.problem
    cdef const bs_options* options = &problem.options
    cdef Method* method = &plan.method
    cdef bint has_precision = problem.precision.entries != NULL
    cdef int m = problem.n_residuals
    method.dual = m < problem.p and (not has_precision or options.prefer == BS_ANY and problem.p > SMALL_SYSTEM)
    plan.work = estimate_work(problem.net, problem.survey.single)
    plan.work.forward += problem.monitor_work.forward
    plan.work.jacobian += problem.monitor_work.jacobian
    plan.step_work = step_work(problem.p, m, method.dual, has_precision)
    method.updates_jacobian = plan.work.jacobian > 2 * (plan.work.forward + plan.step_work)
    method.measures_influence = method.dual and options.prefer == BS_SPARSE
    method.abandons_crawls, method.max_steps = not options.noisy, options.max_iter


cdef double* take_study(Arena* arena, const Problem* problem, Probe* probe, size_t n_samples) noexcept nogil:
    """Lay out a probe. Returns further room, for the region's search, the sample of outputs and the sketch."""
    take_probe(probe, arena, problem.net, &problem.region)
    return take_doubles(arena, max(n_samples * (problem.m + 1), (1 + FEATURES) * <size_t>problem.net.widest))


cdef int study_network(Plan* plan, Probe* probe, int n_samples, double* spare) noexcept nogil:
    cdef Problem* problem = &plan.problem
    if not find_region(problem.net, problem.options.lower, problem.options.upper, &problem.region, spare):
        return BS_ERROR_VALUE
    if problem.precision.entries != NULL and not find_precision(problem):
        return BS_ERROR_VALUE
    survey_outputs(&problem.survey, probe, n_samples, spare)
    choose_method(plan)
    choose_features(&plan.table.features, problem, plan.has_shortcut, spare, n_samples,
                    spare + <ptrdiff_t>n_samples * problem.m)
    plan.has_shortcut = plan.has_shortcut and plan_shortcut(&plan.shortcut, problem, &plan.table, probe, spare)
    size_table(&plan.table, problem, plan.has_shortcut, &plan.work, plan.step_work)
    return BS_OK if build_table(&plan.table, problem, probe, plan.work.single) else BS_ERROR_MEMORY


cdef int complete_plan(Plan* plan) noexcept nogil:
    cdef double forward_work = estimate_work(plan.problem.net, False).forward
    cdef int n_samples = 8 * <int>clamp(min(65536.0 / plan.problem.m, 1e7 / forward_work), 4, 64)
    cdef Probe probe
    cdef Arena arena = open_arena(NULL)
    take_study(&arena, &plan.problem, &probe, n_samples)
    cdef void* memory = calloc(1, arena.used)
    if memory == NULL:
        return BS_ERROR_MEMORY
    arena = open_arena(memory)
    cdef int error = study_network(plan, &probe, n_samples, take_study(&arena, &plan.problem, &probe, n_samples))
    free(memory)
    return error


cdef int create_plan(const Network* net, const bs_options* options, void** result) noexcept nogil:
    cdef Plan sizes
    cdef Arena arena = open_arena(NULL)
    lay_out_plan(&sizes, &arena, net, options)
    cdef Plan* plan = <Plan*>calloc(1, sizeof(Plan) + arena.used)
    if plan == NULL:
        return BS_ERROR_MEMORY
    arena = open_arena(plan + 1)
    lay_out_plan(plan, &arena, net, options)
    plan.rules = choose_rules(options)
    fill_in_defaults(&plan.problem.options)
    cdef int error = complete_plan(plan)
    if error:
        destroy_plan(plan)
        return error
    plan.header = PlanHeader(net, &plan.problem.options, measure_workspace(plan))
    result[0] = plan
    return BS_OK


cdef void destroy_plan(void* plan) noexcept nogil:
    free_table(&(<Plan*>plan).table)
    free(plan)
