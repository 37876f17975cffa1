# A row's best distinct answers so far.
from libc.math cimport INFINITY, fabs
from libc.stddef cimport ptrdiff_t
from libc.string cimport memcpy, memmove

from capi.backsolve cimport BS_INVALID, BS_SOLVED

cdef const double DISTINCT = 0.01  # of the bounds' width, in some input, as the manual promises


cdef struct Answers:
    int count
    int n_repeats   # offers in a row that were like a known answer
    Answer* ranked  # (n_solutions) best first
    double* points  # (n_solutions, p) theirs


cdef inline bint has_met(const Answers* answers, int count) noexcept nogil:
    return answers.count >= count and is_met(answers.ranked[count - 1].status)


cdef inline double least_merit(const Answers* answers) noexcept nogil:
    return answers.ranked[0].merit if answers.count else INFINITY


cdef inline int grade_of(const Answer* answer) noexcept nogil:
    return is_met(answer.status) + (answer.status == BS_SOLVED)


cdef inline bint precedes(const Answer* a, const Answer* b) noexcept nogil:
    if grade_of(a) != grade_of(b):
        return grade_of(a) > grade_of(b)
    return a.merit < b.merit or a.merit == b.merit and b.status == UNSETTLED


cdef bint alike(Row row, const double* a, const double* b) noexcept nogil:
    cdef int i
    for i in range(row.problem.p):
        if fabs(a[i] - b[i]) > DISTINCT * width_of(row, i):
            return False
    return True


cdef void remove_answer(Answers* answers, ptrdiff_t p, int place) noexcept nogil:
    answers.count -= 1
    memmove(answers.ranked + place, answers.ranked + place + 1, (answers.count - place) * sizeof(Answer))
    memmove(answers.points + place * p, answers.points + (place + 1) * p, (answers.count - place) * p * sizeof(double))


cdef void offer(Answers* answers, Row row, Answer answer, const double* point) noexcept nogil:
    """Keep an answer if it is among the best, in place of any worse ones that are like it."""
    cdef ptrdiff_t p = row.problem.p
    cdef int capacity = row.problem.options.n_solutions, place = 0, later
    if answer.status == BS_INVALID:
        return
    while place < answers.count and not precedes(&answer, &answers.ranked[place]):
        if alike(row, point, answers.points + place * p):
            answers.n_repeats += 1
            return
        place += 1
    if place == capacity:
        return
    cdef int known = answers.count
    for later in range(answers.count - 1, place - 1, -1):
        if alike(row, point, answers.points + later * p):
            remove_answer(answers, p, later)
    answers.n_repeats = answers.n_repeats + 1 if answers.count < known else 0
    answers.count = min(answers.count + 1, capacity)
    later = answers.count - 1 - place
    memmove(answers.ranked + place + 1, answers.ranked + place, later * sizeof(Answer))
    memmove(answers.points + (place + 1) * p, answers.points + place * p, later * p * sizeof(double))
    answers.ranked[place] = answer
    memcpy(answers.points + place * p, point, p * sizeof(double))
