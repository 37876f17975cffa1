# The rows of a batch that wait for a lane of the solver, some with a point that a first pass got to.
from libc.stddef cimport ptrdiff_t
from libc.string cimport memcpy

from core cimport Arena, take_doubles
from simd.lanes cimport LANES

cdef enum:
    MOST_WAITING = LANES + COLUMNS * SINGLE_LANES  # a first pass may give up all its rows at once


cdef struct Waiting:
    ptrdiff_t index
    int n_evals
    double* start  # or NULL


cdef struct Backlog:
    ptrdiff_t next_row  # of the batch, that nothing has taken yet
    int p, count
    Waiting rows[MOST_WAITING]
    double* points  # (MOST_WAITING, p)


cdef inline void open_backlog(Backlog* backlog, Arena* arena, int p) noexcept nogil:
    backlog.next_row, backlog.p, backlog.count, backlog.points = 0, p, 0, take_doubles(arena, MOST_WAITING * p)


cdef inline void queue_row(Backlog* backlog, ptrdiff_t index, int n_evals, const double* point) noexcept nogil:
    cdef double* start = backlog.points + backlog.count * backlog.p if point else NULL
    if point:
        memcpy(start, point, backlog.p * sizeof(double))
    backlog.rows[backlog.count] = Waiting(index, n_evals, start)
    backlog.count += 1
