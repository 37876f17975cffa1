# Writes a row's answers to the batch.
from libc.math cimport NAN
from libc.stddef cimport ptrdiff_t
from libc.string cimport memcpy

from capi.backsolve cimport BS_INVALID, BS_SOLVED, bs_batch


cdef inline void write_verdict(
    const bs_batch* batch, ptrdiff_t at, int status, double misfit, double p_value
) noexcept nogil:
    if batch.status:
        batch.status[at] = status
    if batch.misfit:
        batch.misfit[at] = misfit
    if batch.p_value:
        batch.p_value[at] = p_value


cdef inline void write_evaluations(const bs_batch* batch, ptrdiff_t index, double n_evals) noexcept nogil:
    if batch.n_evals:
        batch.n_evals[index] = <int>min(n_evals, 2e9)


cdef inline void deliver_met(const bs_batch* batch, ptrdiff_t index, double misfit, double n_evals) noexcept nogil:
    """For the commonest case: one answer to an exact target is wanted, and the caller has written its point."""
    write_verdict(batch, index, BS_SOLVED, misfit, NAN)
    write_evaluations(batch, index, n_evals)


cdef void deliver(Row row, const Answer* answers, const double* points, int count, double n_evals) noexcept nogil:
    """The places past count are invalid."""
    cdef const bs_batch* batch = row.question.batch
    cdef ptrdiff_t p = row.problem.p, index = row.question.rows[row.slot], capacity = row.problem.options.n_solutions
    cdef ptrdiff_t first = index * capacity, place
    for place in range(count):
        memcpy(batch.x + (first + place) * p, points + place * p, p * sizeof(double))
        write_verdict(batch, first + place, answers[place].status, answers[place].misfit, answers[place].p_value)
    for place in range(first + count, first + capacity):
        fill(batch.x + place * p, NAN, p)
        write_verdict(batch, place, BS_INVALID, NAN, NAN)
    write_evaluations(batch, index, n_evals)
