# Tells points inside the domain from those outside, by the network's monitor graph (backsolve.h).
from capi.backsolve cimport BS_NOVELTY_EDGE, BS_RELATION_TOLERANCE
from core cimport Arena, Network, padded
from simd.lanes cimport LANES, at_most, bits_of, lane, magnitude, mask, mask_of, splat


cdef struct Monitor:
    const Network* graph  # or NULL, and then all points are inside
    int n_limits
    Scratch scratch
    lane* values  # (limits and relations, columns)
    lane* head_slopes


cdef void take_monitor(Monitor* monitor, Arena* arena, const Network* net, int n_columns) noexcept nogil:
    """With one column it can also be differentiated."""
    monitor.graph = net.monitor
    if net.monitor:
        monitor.n_limits = net.monitor.m - net.n_relations
        monitor.scratch = take_scratch(arena, net.monitor, n_columns == 1)
        monitor.values = take_lanes(arena, padded(net.monitor.m) * n_columns)
        monitor.head_slopes = take_lanes(arena, net.monitor.m) if n_columns == 1 else NULL


cdef unsigned find_inside(Monitor* monitor, const lane* x, int n_columns) noexcept nogil:
    """The slots, across the columns, whose points are inside."""
    if monitor.graph == NULL:
        return (1 << n_columns * LANES) - 1
    cdef unsigned slots = 0
    cdef mask inside
    cdef lane value
    cdef int column, k
    run_network(monitor.graph, &monitor.scratch, x, monitor.values, monitor.head_slopes, n_columns)
    for column in range(n_columns):
        inside = mask_of(-1)
        for k in range(monitor.graph.m):
            value = monitor.values[k * n_columns + column]
            if k < monitor.n_limits:
                inside = inside & at_most(value, splat(BS_NOVELTY_EDGE))
            else:
                inside = inside & at_most(magnitude(value), splat(BS_RELATION_TOLERANCE))
        slots |= bits_of(inside) << column * LANES
    return slots


cdef void differentiate_monitor(
    Monitor* monitor, const lane* weights, const double* scale, unsigned lanes, lane* jacobian
) noexcept nogil:
    """At the last points, weighted, by the scaled inputs."""
    cdef int k
    for k in range(monitor.graph.m):
        monitor.head_slopes[k] = monitor.head_slopes[k] * weights[k] if monitor.graph.has_head else weights[k]
    differentiate(monitor.graph, &monitor.scratch, False, monitor.head_slopes, scale, lanes, jacobian)
