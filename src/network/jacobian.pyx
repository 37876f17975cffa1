# Derivatives of the raw outputs by the inputs, at the point of the last forward pass.
#
# There is one direction for each input, or for each output if those are fewer. Only some lanes may want a Jacobian,
# so their directions are packed side by side into as few vectors as hold them, and those are carried through the
# body. The cost follows the number of lanes, and single precision halves it.
from libc.stddef cimport ptrdiff_t
from libc.string cimport memset

from core cimport Arena, Matrix, Network, Operation, blocks, open_arena
from simd.lanes cimport (
    LANES, first_lane, lane, load, load_singles, mask, mask_of, picks, pop_lane, rearrange, rearrange_singles, singles,
    splat, where, widen,
)


cdef struct Packing:
    # Place q of the packed vectors holds direction first + q // n_lanes of the (q % n_lanes)th wanted lane.
    bint single
    int n_lanes, first, n_directions, n_columns
    int slots[LANES]  # of the wanted lanes


cdef inline void pick(picks* indices, int place, int source, bint single) noexcept nogil:
    """Picks count in 32-bit words, so a double takes two."""
    if single:
        (<int*>indices)[place] = source
    else:
        (<int*>indices)[2 * place], (<int*>indices)[2 * place + 1] = 2 * source, 2 * source + 1


cdef inline Packing start_packing(unsigned lanes, bint single) noexcept nogil:
    cdef Packing packing
    packing.single, packing.n_lanes, packing.first, packing.n_directions = single, 0, 0, 0
    while lanes:
        packing.slots[packing.n_lanes] = pop_lane(&lanes)
        packing.n_lanes += 1
    return packing


cdef inline bint pack_next(Packing* packing, const Network* net) noexcept nogil:
    """Go on to the next directions. False when there are none left."""
    cdef int width = LANES << packing.single
    packing.first += packing.n_directions
    cdef int left = min(net.p, net.m) - packing.first
    if left * packing.n_lanes <= COLUMNS * width:
        packing.n_directions = left
    elif left * packing.n_lanes <= (COLUMNS + 1) * width:  # a lone last column would starve the multipliers
        packing.n_directions = blocks(left, 2)
    else:
        packing.n_directions = COLUMNS * width // packing.n_lanes
    packing.n_columns = (packing.n_directions * packing.n_lanes + width - 1) >> first_lane(width)
    return left > 0


cdef inline void seed_with_weights(
    const Matrix* seed, const Packing* packing, const picks* directions, const ptrdiff_t* starts, vector* target,
    int n_columns,
) noexcept nogil:
    cdef ptrdiff_t at = packing.first
    cdef int u, c
    for u in range(seed.n_rows):
        for c in range(n_columns):
            if vector is lane:
                target[u * n_columns + c] = rearrange(load(seed.doubles + at + starts[c]), directions[c])
            else:
                target[u * n_columns + c] = rearrange_singles(load_singles(seed.floats + at + starts[c]), directions[c])
        at += seed.n_columns


cdef void seed_with_identity(const Packing* packing, vector* target, int width) noexcept nogil:
    cdef vector* row
    cdef int place
    memset(target, 0, width * packing.n_columns * sizeof(vector))
    for place in range(packing.n_directions * packing.n_lanes):
        row = target + (packing.first + place // packing.n_lanes) * packing.n_columns
        if vector is lane:
            (<double*>row)[place] = 1
        else:
            (<float*>row)[place] = 1


cdef inline vector* carry(
    const Network* net, const lane* slopes, const Packing* packing, vector* pool, int n_columns
) noexcept nogil:
    """Carry the packed directions through the body. Returns where they end."""
    cdef picks lanes[COLUMNS]
    cdef picks directions[COLUMNS]  # from each column's first,
    cdef ptrdiff_t starts[COLUMNS]  # which is this
    cdef int direction = 0, ordinal = 0, c, place
    for c in range(n_columns):
        starts[c] = direction
        for place in range(2 * LANES if vector is singles else LANES):
            pick(&lanes[c], place, packing.slots[ordinal], vector is singles)
            pick(&directions[c], place, direction - starts[c], vector is singles)
            ordinal += 1
            direction += ordinal == packing.n_lanes
            ordinal = 0 if ordinal == packing.n_lanes else ordinal

    cdef const Operation* last = last_operation(net)
    cdef const Operation* op = last if net.reverse else net.operations
    cdef bint seeded = net.seed.doubles != NULL
    if not seeded or not net.reverse and op.last_reader > 1:
        seed_with_identity(packing, pool + op.position * n_columns, op.width)
    if seeded and net.reverse:
        clear_retired(net, op, pool, pool, n_columns)
    if seeded:
        seed_with_weights(&net.seed, packing, directions, starts,
                          pool + (op.first if net.reverse else op[1].position) * n_columns, n_columns)
        op += -1 if net.reverse else 1
    if net.reverse:
        carry_backwards(net, op, pool + op.position * n_columns, slopes, lanes, pool, pool, n_columns)
        return pool
    carry_forwards(net, op, slopes, lanes, pool, n_columns)
    return pool + last.position * n_columns


cdef inline const lane* carry_columns(
    const Network* net, const Scratch* scratch, const Packing* packing, int n_columns
) noexcept nogil:
    if packing.single:
        return <lane*>carry(net, scratch.slopes, packing, <singles*>scratch.pool, n_columns)
    return carry(net, scratch.slopes, packing, scratch.pool, n_columns)


cdef const lane* carry_packed(const Network* net, const Scratch* scratch, const Packing* packing) noexcept nogil:
    if packing.n_columns == 1:  # a constant count unrolls the loops over columns
        return carry_columns(net, scratch, packing, 1)
    if packing.n_columns == 2:
        return carry_columns(net, scratch, packing, 2)
    return carry_columns(net, scratch, packing, COLUMNS)


cdef inline void unpack(
    const lane* ends, const Packing* packing, int direction, int count, picks ordinals, mask wanted,
    lane common, const lane* factors, const double* scales, lane* out, ptrdiff_t stride,
) noexcept nogil:
    """out[e stride] = one direction's derivative e, times common, and times factors[e] or else scales[e]."""
    cdef int at = direction * packing.n_lanes, n_columns = packing.n_columns, e
    cdef bint single = packing.single
    cdef lane value
    for e in range(count):
        value = widen(<float*>ends + at) if single else load(<double*>ends + at)
        value = rearrange(value, ordinals) * (splat(scales[e]) if scales else factors[e]) * common
        out[e * stride] = where(wanted, value, out[e * stride])
        ends += n_columns


cdef void differentiate(
    const Network* net, const Scratch* scratch, bint single, const lane* output_scale, const double* input_scale,
    unsigned lanes, lane* jacobian,
) noexcept nogil:
    """In these lanes, set jacobian[j p + i] = output_scale[j] dz_j/dx_i input_scale[i]."""
    cdef Packing packing = start_packing(lanes, single)
    cdef const lane* ends
    cdef picks ordinals
    cdef int ordinal = 0, d, k
    for k in range(LANES):
        pick(&ordinals, k, ordinal, False)
        ordinal += lanes >> k & 1
    while pack_next(&packing, net):
        ends = carry_packed(net, scratch, &packing)
        for d in range(packing.n_directions):
            k = packing.first + d
            if net.reverse:
                unpack(ends, &packing, d, net.p, ordinals, mask_of(lanes), output_scale[k],
                       NULL, input_scale, jacobian + k * net.p, 1)
            else:
                unpack(ends, &packing, d, net.m, ordinals, mask_of(lanes), splat(input_scale[k]),
                       output_scale, NULL, jacobian + k, net.p)


cdef void jacobian_rows(
    const Network* net, ptrdiff_t n_rows, const double* x, double* out, void* workspace
) noexcept nogil:
    # Written straight to the rows: a (m, p) Jacobian in lanes could be far larger than the result.
    cdef Arena arena = open_arena(workspace)
    cdef RowWork work = take_row_work(&arena, net)
    cdef ptrdiff_t p = net.p, size = net.m * p, width, i, j
    cdef int count, slot, d
    cdef const double* ends
    cdef const double* source
    cdef double factor
    cdef Packing packing
    while n_rows > 0:
        count = min(n_rows, LANES)
        read_rows(x, count, p, work.x, 1)
        run_body(net, &work.scratch, work.x, work.y, 1)
        run_head(net, work.y, work.output_slopes, 1)
        packing = start_packing((1 << count) - 1, False)
        while pack_next(&packing, net):
            ends, width = <const double*>carry_packed(net, &work.scratch, &packing), packing.n_columns * LANES
            for slot in range(count):
                for j in range(packing.first if net.reverse else 0,
                               packing.first + packing.n_directions if net.reverse else net.m):
                    factor = cell(work.output_slopes, j, slot)[0]
                    if net.reverse:
                        source = ends + (j - packing.first) * count + slot
                        for i in range(p):
                            out[slot * size + j * p + i] = source[i * width] * factor
                    else:
                        source = ends + j * width + slot
                        for d in range(packing.n_directions):
                            i = packing.first + d
                            out[slot * size + j * p + i] = source[d * count] * factor
        x += count * p
        out += count * size
        n_rows -= count
