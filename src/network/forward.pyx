# The forward pass.
from libc.stddef cimport ptrdiff_t

from capi.backsolve cimport BS_IDENTITY
from core cimport Arena, Head, Network, Operation, is_linear, open_arena, padded
from simd.lanes cimport LANES, lane, madd, splat


cdef struct Scratch:
    lane* pool    # (pool_size, COLUMNS)
    lane* slopes  # (n_slopes, columns) left by a forward pass for derivatives
    int slope_columns  # the most columns for which they are kept
    const lane* softness   # of the kinks in each lane, with one column; or NULL for none
    const double* widths   # (n_slopes) what a softness of 1 is for each unit


cdef Scratch take_scratch(Arena* arena, const Network* net, int slope_columns) noexcept nogil:
    cdef lane* pool = take_lanes(arena, net.pool_size * COLUMNS)
    return Scratch(pool, take_lanes(arena, net.n_slopes * slope_columns), slope_columns, NULL, NULL)


cdef inline const Operation* last_operation(const Network* net) noexcept nogil:
    return &net.operations[net.n_operations - 1]


cdef inline lane* partials_of(const Operation* op, const lane* slopes, int n_columns) noexcept nogil:
    return <lane*>slopes + (op.slopes + padded(op.width)) * n_columns


cdef void run_body(const Network* net, const Scratch* scratch, const lane* x, lane* raw, int n_columns) noexcept nogil:
    """The raw outputs (padded m, n_columns) of x (p, n_columns)."""
    cdef const Operation* op = net.operations
    cdef const Operation* last = last_operation(net)
    cdef bint keeps_slopes = n_columns <= scratch.slope_columns
    cdef lane* slopes
    cdef lane* z
    while op != last:
        op += 1
        z = raw if op == last else scratch.pool + op.position * n_columns
        slopes = partials_of(op, scratch.slopes, n_columns) if keeps_slopes and not is_linear(op.kind) else NULL
        combine(net, op, <lane*>x, scratch.pool, z, slopes, n_columns)
        if op.activation == BS_IDENTITY:
            continue
        slopes = scratch.slopes + op.slopes * n_columns if keeps_slopes else NULL
        if scratch.softness != NULL and has_kink(op.activation):
            activate_softly(op.activation, op.parameter, scratch.softness[0], scratch.widths + op.slopes, z, slopes,
                            op.width)
        else:
            activate(op.activation, op.parameter, z, slopes, op.width * n_columns)


cdef void run_head(const Network* net, lane* values, lane* slopes, int n_columns) noexcept nogil:
    """Turn raw outputs into outputs. Slopes, dy/dz, may be NULL."""
    cdef const Head* head
    cdef int j = 0, c
    while j < net.m:
        head = &net.heads[j]
        activate(head.activation, head.parameter, values + j * n_columns, slopes + j * n_columns if slopes else NULL,
                 head.n_alike * n_columns)
        j += head.n_alike
    for j in range(net.m):
        head = &net.heads[j]
        for c in range(j * n_columns, (j + 1) * n_columns):
            values[c] = madd(values[c], splat(head.gain), splat(head.offset))
            if slopes:
                slopes[c] = slopes[c] * head.gain


cdef inline void run_network(
    const Network* net, const Scratch* scratch, const lane* x, lane* y, lane* head_slopes, int n_columns
) noexcept nogil:
    """The outputs (padded m, n_columns). The head's slopes may be NULL, and are left alone if there is no head."""
    run_body(net, scratch, x, y, n_columns)
    if net.has_head:
        run_head(net, y, head_slopes, n_columns)


cdef struct RowWork:
    # The workspace of predict_rows and jacobian_rows.
    Scratch scratch
    lane* x
    lane* y
    lane* output_slopes


cdef RowWork take_row_work(Arena* arena, const Network* net) noexcept nogil:
    cdef RowWork work
    work.scratch = take_scratch(arena, net, 1)
    work.x = take_lanes(arena, net.p * COLUMNS)
    work.y = take_lanes(arena, padded(net.m) * COLUMNS)
    work.output_slopes = take_lanes(arena, net.m)
    return work


cdef size_t network_workspace_size(const Network* net) noexcept nogil:
    cdef Arena arena = open_arena(NULL)
    take_row_work(&arena, net)
    return arena.used


cdef void predict_rows(
    const Network* net, ptrdiff_t n_rows, const double* x, int n_outputs, double* y, void* workspace
) noexcept nogil:
    cdef Arena arena = open_arena(workspace)
    cdef RowWork work = take_row_work(&arena, net)
    cdef int count, n_columns
    while n_rows > 0:
        count = min(n_rows, COLUMNS * LANES)
        n_columns = (count + LANES - 1) // LANES
        read_rows(x, count, net.p, work.x, n_columns)
        run_network(net, &work.scratch, work.x, work.y, NULL, n_columns)
        write_rows(work.y, n_columns, y, count, n_outputs)
        x += count * net.p
        y += count * n_outputs
        n_rows -= count
