# Lets the caller end a long call: its callback is asked after every so much work.
from capi.backsolve cimport bs_stop

cdef const double POLL_WORK = 5e7  # vector operations: some hundredths of a second


cdef struct Pacer:
    bs_stop stop
    void* data
    double work
    bint stopped


cdef inline bint is_stopped(Pacer* pacer, double work) noexcept nogil:
    pacer.work += work
    if pacer.work >= POLL_WORK and pacer.stop != NULL and not pacer.stopped:
        pacer.work, pacer.stopped = 0, pacer.stop(pacer.data) != 0
    return pacer.stopped
