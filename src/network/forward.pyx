# The forward pass.
from libc.stddef cimport ptrdiff_t

from core cimport Arena, Layer, Network, open_arena, padded
from simd.lanes cimport LANES, lane, madd, splat


cdef struct Scratch:
    lane* front   # (widest, COLUMNS) each; layers alternate between the two
    lane* back
    lane* slopes  # (n_hidden, columns) left by a forward pass for derivatives
    int slope_columns  # the most columns for which they are kept
    const lane* softness   # of the kinks in each lane, with one column; or NULL for none
    const double* widths   # (n_hidden) what a softness of 1 is for each unit


cdef Scratch take_scratch(Arena* arena, const Network* net, int slope_columns) noexcept nogil:
    cdef Scratch scratch
    scratch.front = take_lanes(arena, net.widest * COLUMNS + 1)  # unpacking a Jacobian reads past its end
    scratch.back = take_lanes(arena, net.widest * COLUMNS + 1)
    scratch.slopes, scratch.slope_columns = take_lanes(arena, net.n_hidden * slope_columns), slope_columns
    scratch.softness, scratch.widths = NULL, NULL
    return scratch


cdef void run_body(const Network* net, const Scratch* scratch, const lane* x, lane* raw, int n_columns) noexcept nogil:
    """The raw outputs (padded m, n_columns) of x (p, n_columns)."""
    cdef const Layer* layer = net.layers
    cdef lane* hidden = scratch.front
    cdef lane* spare = scratch.back
    cdef lane* slopes
    while layer < net.layers + net.n_layers - 1:
        slopes = scratch.slopes + layer.first_unit * n_columns if n_columns <= scratch.slope_columns else NULL
        multiply(&layer.weights, layer.biases, <lane*>x, hidden, n_columns)
        if scratch.softness != NULL and has_kink(layer.activation):
            activate_softly(layer.activation, layer.slope, scratch.softness[0], scratch.widths + layer.first_unit,
                            hidden, slopes, layer.weights.n_rows)
        else:
            activate(layer.activation, layer.slope, hidden, slopes, layer.weights.n_rows * n_columns)
        x = hidden
        hidden, spare = spare, hidden
        layer += 1
    multiply(&layer.weights, layer.biases, <lane*>x, raw, n_columns)


cdef void run_head(const Network* net, lane* values, lane* slopes, int n_columns) noexcept nogil:
    """Turn raw outputs into outputs. Slopes, dy/dz, may be NULL."""
    cdef const Layer* last = &net.layers[net.n_layers - 1]
    cdef int j, c
    activate(last.activation, last.slope, values, slopes, net.m * n_columns)
    for j in range(net.m):
        for c in range(j * n_columns, (j + 1) * n_columns):
            values[c] = madd(values[c], splat(net.gain[j]), splat(net.offset[j]))
            if slopes:
                slopes[c] = slopes[c] * net.gain[j]


cdef void predict_rows(
    const Network* net, ptrdiff_t n_rows, const double* x, double* y, void* workspace
) noexcept nogil:
    cdef Arena arena = open_arena(workspace)
    cdef RowWork work = take_row_work(&arena, net)
    cdef int count, n_columns
    while n_rows > 0:
        count = min(n_rows, COLUMNS * LANES)
        n_columns = (count + LANES - 1) // LANES
        read_rows(x, count, net.p, work.x, n_columns)
        run_body(net, &work.scratch, work.x, work.y, n_columns)
        if net.has_head:
            run_head(net, work.y, NULL, n_columns)
        write_rows(work.y, n_columns, y, count, net.m)
        x += count * net.p
        y += count * net.m
        n_rows -= count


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
