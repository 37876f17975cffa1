# The answer nearest to the reference: projected gradient descent on the distance, with secant step sizes.
from libc.math cimport INFINITY

cdef enum:
    NEAREST_STARTS = 2  # after the target was first met; the first is nearly always in the nearest basin

cdef const double NEAR_ENOUGH = 1e-7  # the share of the squared distance that a tangent step must promise to gain


cdef double squared_offset(Row row, const double* metric, const double* point, double* spare) noexcept nogil:
    cdef const double* offset = offset_of(row, point, spare)
    cdef const double* precision = row.problem.precision.entries
    cdef double total = 0
    cdef int p = row.problem.p, i
    for i in range(p):
        total += offset[i] * inner(precision + i * p, offset, p) if precision else offset[i] * offset[i] * metric[i]
    return total


cdef bint begin_nearest(Incumbent* best, Row row, const Report* report, Request* request) noexcept nogil:
    """False if the answer is the reference itself."""
    adopt(best, report, squared_offset(row, request.course.metric, report.x, best.spare), row.problem.p)
    if not best.answer.merit > 0:
        return False
    ask_tangent_step(best, request, row.problem.p)
    return True


cdef bint continue_nearest(Incumbent* best, Row row, const Report* report, Request* request) noexcept nogil:
    """False when there is no more to gain."""
    cdef double before = best.answer.merit, after = INFINITY
    if is_restored(best, report):
        after = squared_offset(row, request.course.metric, report.x, best.spare)
    if after < before:
        adopt(best, report, after, row.problem.p)
    if not report.approach > NEAR_ENOUGH * before * best.pull:
        return False
    # The pull that would have been best, were the distance quadratic along the step; which is trusted only so
    # far as to change it by a factor of three or four.
    best.pull = min(best.pull / clamp(2 + (after - before) / report.approach, 0.33, 4), 4.0)
    if best.pull < LEAST_PULL or best.n_tangent_steps >= row.problem.options.max_iter:
        return False
    ask_tangent_step(best, request, row.problem.p)
    return True
