# Carries derivatives through the body, forwards or backwards, at the point of the last forward pass.
#
# Derivatives lie in the pool where their values did. With `lanes`, the places of each column take their slopes from
# those lanes of a pass with one column; with NULL, each takes its own.
from libc.string cimport memset

from capi.backsolve cimport BS_IDENTITY
from core cimport Network, Operation, is_linear
from simd.lanes cimport guarded_product, guarded_product_singles, lane, narrow, picks, rearrange, rearrange_singles


cdef inline void scale_by_slopes(
    vector* source, const lane* slopes, const picks* lanes, vector* target, int width, int n_columns, bint guarded,
    bint adds,
) noexcept nogil:
    """Guarded, a factor of 0 wins over one that is not finite, so that a branch that is not taken does no harm."""
    cdef vector slope, term
    cdef int u, c, at
    for u in range(width):
        for c in range(n_columns):
            at = u * n_columns + c
            if vector is lane:
                slope = rearrange(slopes[u], lanes[c]) if lanes else slopes[at]
                term = guarded_product(source[at], slope) if guarded else source[at] * slope
            else:
                slope = rearrange_singles(narrow(slopes[u]), lanes[c])
                term = guarded_product_singles(source[at], slope) if guarded else source[at] * slope
            target[at] = target[at] + term if adds else term


cdef void scale_guarded(
    vector* source, const lane* slopes, const picks* lanes, vector* target, int width, int n_columns, bint adds
) noexcept nogil:
    scale_by_slopes(source, slopes, lanes, target, width, n_columns, True, adds)


cdef inline void pass_activation(
    const Network* net, const Operation* op, const lane* slopes, const picks* lanes, vector* z, int n_columns
) noexcept nogil:
    if op.activation == BS_IDENTITY:
        return
    slopes += op.slopes * (1 if lanes else n_columns)
    if net.singular:
        scale_guarded(z, slopes, lanes, z, op.width, n_columns, False)
    else:
        scale_by_slopes(z, slopes, lanes, z, op.width, n_columns, False, False)


cdef inline void carry_forwards(
    const Network* net, const Operation* op, const lane* slopes, const picks* lanes, vector* pool, int n_columns
) noexcept nogil:
    """From this operation, whose derivatives before its activation are in place, to the raw outputs."""
    cdef const Operation* last = last_operation(net)
    cdef vector* z = pool + op.position * n_columns
    cdef const lane* partials
    while True:
        pass_activation(net, op, slopes, lanes, z, n_columns)
        if op == last:
            return
        op += 1
        z = pool + op.position * n_columns
        if op.n_runs == 1:
            multiply(&op.weights, NULL, pool + op.first * n_columns, z, n_columns)
        elif is_linear(op.kind):
            apply_linear(net, op, NULL, pool, pool, z, n_columns)
        else:
            partials = partials_of(op, slopes, 1)
            scale_guarded(pool + op.first * n_columns, partials, lanes, z, op.width, n_columns, False)
            scale_guarded(pool + op.second * n_columns, partials + op.width, lanes, z, op.width, n_columns, True)


cdef inline void clear_retired(
    const Network* net, const Operation* op, vector* x, vector* pool, int n_columns
) noexcept nogil:
    """Going backwards, this is the first operation to reach these vectors."""
    cdef const Operation* retired
    cdef int k = op.retires
    while k >= 0:
        retired = &net.operations[k]
        if not (op.overwrites and retired.position == op.first):
            memset(operand(net, retired.position, x, pool, n_columns), 0, retired.width * n_columns * sizeof(vector))
        k = retired.next_retired


cdef inline void carry_backwards(
    const Network* net, const Operation* op, vector* z, const lane* slopes, const picks* lanes, vector* x, vector* pool,
    int n_columns,
) noexcept nogil:
    """From the derivatives z by this operation's values, to those by the inputs, x (padded p, n_columns)."""
    cdef int slope_columns = 1 if lanes else n_columns
    cdef const lane* partials
    while True:
        clear_retired(net, op, x, pool, n_columns)
        if op == net.operations:
            return
        pass_activation(net, op, slopes, lanes, z, n_columns)
        if op.overwrites:
            multiply(&op.transposed, NULL, z, operand(net, op.first, x, pool, n_columns), n_columns)
        elif is_linear(op.kind):
            add_transposed(net, op, z, x, pool, n_columns)
        else:
            partials = partials_of(op, slopes, slope_columns)
            scale_guarded(z, partials, lanes, operand(net, op.first, x, pool, n_columns), op.width, n_columns, True)
            scale_guarded(z, partials + op.width * slope_columns, lanes, operand(net, op.second, x, pool, n_columns),
                          op.width, n_columns, True)
        op -= 1
        z = pool + op.position * n_columns


cdef inline void pull_back(
    const Network* net, const Scratch* scratch, lane* weights, lane* gradient, int n_columns
) noexcept nogil:
    """The gradient (padded p, n_columns) of Σ weights[j] z_j, by one backward pass."""
    carry_backwards(net, last_operation(net), weights, scratch.slopes, NULL, gradient, scratch.pool, n_columns)
