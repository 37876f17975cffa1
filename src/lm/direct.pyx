# One step from plain arrays, so that tests can reach it without the restarts that would hide its faults.
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from core cimport Arena, open_arena, take_doubles
from simd.lanes cimport splat


cdef void lay_out_direct(Step* step, LeastSquares* system, Arena* arena, bint dual) noexcept nogil:
    lay_out_step(step, arena, system.p, system.n_residuals, dual)
    system.low, system.high = take_lanes(arena, system.n_residuals), take_lanes(arena, system.n_residuals)
    system.lower, system.upper = take_lanes(arena, system.p), take_lanes(arena, system.p)
    system.weight, system.inverse_scale = take_lanes(arena, system.n_residuals), take_doubles(arena, system.p)


cdef bint step_from_arrays(
    int p, int m, bint dual, const double* jacobian, const double* ranges, const double* bounds, double damping,
    double* move,
) noexcept nogil:
    """The move within bounds (2, p) that brings jacobian (m, p) times it nearest to ranges (2, m), with damping.

    False if memory is short.
    """
    cdef Step step
    cdef LeastSquares system
    memset(&step, 0, sizeof(Step))
    memset(&system, 0, sizeof(LeastSquares))
    system.p, system.n_residuals, system.ranged = p, m, ALL_LANES
    cdef Arena arena = open_arena(NULL)
    lay_out_direct(&step, &system, &arena, dual)
    cdef void* memory = calloc(1, arena.used)
    if memory == NULL:
        return False
    arena = open_arena(memory)
    lay_out_direct(&step, &system, &arena, dual)
    fill(<double*>system.inverse_scale, 1, p)
    broadcast(system.weight, NULL, 1, m, 1)
    broadcast(system.low, ranges, 0, m, 1)
    broadcast(system.high, ranges + m, 0, m, 1)
    broadcast(system.lower, bounds, 0, p, 1)
    broadcast(system.upper, bounds + p, 0, p, 1)
    broadcast(step.jacobian, jacobian, 0, m * p, 1)
    broadcast(step.metric, NULL, 1, p, 1)
    step.damping = splat(damping)
    find_move(&step, &system, ALL_LANES, set_quadratic(&step, &system, 0))
    read_point(step.move, 0, p, move)
    free(memory)
    return True
