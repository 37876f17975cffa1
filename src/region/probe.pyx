# Draws points from the region, LANES at a time, and looks at the network there, while a plan is made.
from libc.math cimport INFINITY, isfinite
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from capi.backsolve cimport BS_NOVELTY_EDGE
from core cimport Arena, Network, padded, take_doubles
from simd.lanes cimport LANES, lane

cdef enum:
    MOST_DRAWS = 6  # for one point; bounds may leave too little of the domain to insist on it


cdef struct Probe:
    const Network* net
    const Region* region
    Scratch scratch
    double* rows  # (LANES, p)
    lane* x
    lane* y
    lane* head_slopes
    lane* jacobian
    lane* rough_jacobian
    Monitor monitor
    Scratch sampling
    lane* noise    # the sampler's inputs
    double* drawn  # (LANES, p) its outputs


cdef void take_probe(Probe* probe, Arena* arena, const Network* net, const Region* region) noexcept nogil:
    cdef size_t p = net.p, m = net.m
    probe.net, probe.region, probe.scratch = net, region, take_scratch(arena, net, 1)
    probe.x, probe.y = take_lanes(arena, padded(p)), take_lanes(arena, padded(m))
    probe.head_slopes = take_lanes(arena, m)
    probe.jacobian, probe.rough_jacobian = take_lanes(arena, m * p), take_lanes(arena, m * p)
    probe.rows = take_doubles(arena, LANES * p)
    take_monitor(&probe.monitor, arena, net, COLUMNS)
    if net.sampler:
        probe.sampling, probe.noise = take_scratch(arena, net.sampler, 0), take_lanes(arena, net.sampler.p)
        probe.drawn = take_doubles(arena, LANES * p)


cdef void run_sampler(
    Probe* probe, const double* lower, const double* upper, double size, uint64_t* state
) noexcept nogil:
    """Leaves the points, brought within the bounds, in probe.drawn and probe.x."""
    cdef const Network* sampler = probe.net.sampler
    cdef int p = probe.net.p, i, slot
    cdef double* point
    for slot in range(LANES):
        for i in range(sampler.p):
            set_lane(&probe.noise[i], slot, size * random_normal(state) if i < p else random_uniform(state))
    run_network(sampler, &probe.sampling, probe.noise, probe.x, NULL, 1)
    write_rows(probe.x, 1, probe.drawn, LANES, p)
    for slot in range(LANES):
        point = probe.drawn + slot * p
        for i in range(p):
            point[i] = point[i] if isfinite(point[i]) else probe.region.centre[i]
        move_inside(probe.region, lower, upper, 1, point)
    read_rows(probe.drawn, LANES, p, probe.x, 1)


cdef void draw_from_domain(
    Probe* probe, const double* lower, const double* upper, double size, int n_rivals, uint64_t* state
) noexcept nogil:
    """Each point is the least novel of so many, or of more while none is inside."""
    cdef int p = probe.net.p, n_draws = 0, slot
    cdef unsigned inside = 0
    cdef double least[LANES]
    cdef double novelty
    fill(least, INFINITY, LANES)
    while n_draws < n_rivals or inside != ALL_LANES and n_draws < MOST_DRAWS:
        run_sampler(probe, lower, upper, size, state)
        inside |= find_inside(&probe.monitor, probe.x, 1)
        for slot in range(LANES):
            novelty = lane_value(probe.monitor.values, slot) if probe.monitor.graph else 0
            if n_draws == 0 or novelty < least[slot] and (n_draws < n_rivals or least[slot] > BS_NOVELTY_EDGE):
                least[slot] = novelty
                memcpy(probe.rows + slot * p, probe.drawn + slot * p, p * sizeof(double))
        n_draws += 1


cdef void draw_probe(Probe* probe, uint64_t* state) noexcept nogil:
    cdef const Region* region = probe.region
    cdef int slot
    if probe.net.sampler:
        draw_from_domain(probe, region.lower, region.upper, 1, 1, state)
        return
    for slot in range(LANES):
        draw_likely(region, region.lower, region.upper, 1, state, probe.rows + slot * region.p)


cdef void evaluate_probe(Probe* probe, bint raw) noexcept nogil:
    """The outputs of probe.rows, or the raw ones."""
    read_rows(probe.rows, LANES, probe.net.p, probe.x, 1)
    run_body(probe.net, &probe.scratch, probe.x, probe.y, 1)
    if raw:
        broadcast(probe.head_slopes, NULL, 1, probe.net.m, 1)
    else:
        run_head(probe.net, probe.y, probe.head_slopes, 1)


cdef inline void differentiate_probe(Probe* probe, bint single) noexcept nogil:
    """The Jacobian of what was just evaluated, by the scaled inputs."""
    differentiate(probe.net, &probe.scratch, single, probe.head_slopes, probe.region.scale, ALL_LANES, probe.jacobian)
