# All that passes between a search and the solver.
from libc.string cimport memcpy

from simd.lanes cimport lane


cdef struct Request:
    # The descent that a row wants next. What a strategy leaves alone stays as it was for the last one.
    Course course
    Aim aim
    char* held      # (p) inputs that stay at the reference; or NULL if none ever do
    bint confined   # keep inside the domain
    bint revisits   # the start has been evaluated before
    bint softened   # begin with the network's kinks rounded off
    bint watched    # report the start too, not only the end


cdef struct Report:
    # How a descent ended.
    Answer answer
    const double* x
    bint exact             # the target is met outright, and not only within the noise
    double approach        # what its tangent step promised: half the fall in the squared distance
    const lane* influence  # (p) of each input on the outputs there, in the row's slot


cdef inline void start_there(Request* request) noexcept nogil:
    """Ask for a new descent from the point that has been put in the course."""
    request.course.steps, request.course.pull = 0, 0
    request.revisits = request.softened = request.watched = False


cdef inline void resume_at(Request* request, const double* point, int p, int steps) noexcept nogil:
    """Ask to go on from a point that was evaluated before, so many steps from its start."""
    memcpy(request.course.start, point, p * sizeof(double))
    start_there(request)
    request.course.steps, request.revisits = steps, True
