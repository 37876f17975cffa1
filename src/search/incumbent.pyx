# What the strategies that improve a met answer share. This is Rosen's gradient projection: a tangent step leads from
# the best point so far towards the reference along the linearised target, and ordinary steps then restore the target.
from libc.string cimport memcpy

cdef const double LEAST_PULL = 1e-3  # a tangent step that must be shorter than this gains nothing


cdef struct Incumbent:
    double* x
    Answer answer  # ranked by the strategy
    double pull
    int n_tangent_steps
    double* spare  # (2, p)


cdef inline void adopt(Incumbent* best, const Report* report, double merit, int p) noexcept nogil:
    best.answer = report.answer
    best.answer.merit = merit
    memcpy(best.x, report.x, p * sizeof(double))


cdef inline bint is_restored(const Incumbent* best, const Report* report) noexcept nogil:
    """Whether a descent got back on the target: with noise, as closely as the incumbent is."""
    cdef const Answer* answer = &report.answer
    return is_met(answer.status) and (report.exact or answer.misfit <= best.answer.misfit * (1 + 1e-6))


cdef void ask_tangent_step(Incumbent* best, Request* request, int p) noexcept nogil:
    best.n_tangent_steps += 1
    resume_at(request, best.x, p, 0)
    request.course.pull = best.pull


cdef double* offset_of(Row row, const double* point, double* offset) noexcept nogil:
    """From the reference, scaled."""
    cdef int i
    for i in range(row.problem.p):
        offset[i] = (point[i] - reference_of(row, i)) * row.problem.region.inverse_scale[i]
    return offset


cdef void set_plain_metric(Row row, double* metric) noexcept nogil:
    """Without a domain, nearness is measured in widths of the row's bounds."""
    cdef int p = row.problem.p, i
    for i in range(p):
        metric[i] = 1 if row.problem.net.mean else row.problem.region.scale[i] / width_of(row, i)
    cdef double largest = largest_size(metric, p)
    for i in range(p):
        metric[i] = max((metric[i] / largest) ** 2, 1e-12)
