# Finds who reads each operation's values, and from that where they lie in the pool. Part of pack.pyx.
from libc.string cimport memmove

from capi.backsolve cimport BS_CONSTANT, BS_MAX_OPERATIONS, BS_PRODUCT, BS_SCALE, BS_SELECT, bs_operation
from core cimport Network, Operation, padded


cdef inline bint is_binary(int kind) noexcept nogil:
    return kind not in (BS_PRODUCT, BS_SCALE, BS_CONSTANT, BS_SELECT)


cdef inline int n_operands(int kind) noexcept nogil:
    return 0 if kind in (BS_CONSTANT, BS_SELECT) else 1 + is_binary(kind)


cdef Operation* source_of(const Network* net, int value) noexcept nogil:
    """The operation that gives the value of this number."""
    cdef int low = 0, high = net.n_operations, middle
    while high - low > 1:
        middle = (low + high) // 2
        if net.operations[middle].first_value <= value:
            low = middle
        else:
            high = middle
    return &net.operations[low]


cdef inline int position_of(const Network* net, int value) noexcept nogil:
    cdef const Operation* source = source_of(net, value)
    return source.position + value - source.first_value


cdef void note_reader(Network* net, int value, int reader) noexcept nogil:
    cdef Operation* source = source_of(net, value)
    if source == &net.operations[source.first_reader]:
        source.first_reader = reader
    source.last_reader = reader


cdef void find_readers(Network* net, const bs_operation* given) noexcept nogil:
    cdef Operation* op
    cdef int k, i
    for k in range(net.n_operations):
        op = &net.operations[k]
        op.first_reader, op.last_reader, op.retires = k, k, -1
    for k in range(1, net.n_operations):
        for i in range(n_operands(given.kind)):
            note_reader(net, given.second if i else given.first, k)
        for i in range(given.width if given.kind == BS_SELECT else 0):
            note_reader(net, given.indices[i], k)
        given += 1
    for k in range(net.n_operations - 1):
        op = &net.operations[k]
        op.next_retired, net.operations[op.last_reader].retires = net.operations[op.last_reader].retires, k


cdef void place_vectors(Network* net) noexcept nogil:
    """Each goes in the first gap that holds it. The inputs keep their room, so that a position tells one apart."""
    cdef int live[BS_MAX_OPERATIONS + 1]  # in the order of their positions
    cdef const Operation* other
    cdef Operation* op
    cdef int n_live = 0, n_kept, n_values, k, i, place
    net.rank = net.p
    for k in range(net.n_operations):
        op, place = &net.operations[k], 0
        while place < n_live and net.operations[live[place]].position < op.position + padded(op.width):
            other = &net.operations[live[place]]
            op.position, place = other.position + padded(other.width), place + 1
        memmove(&live[place + 1], &live[place], (n_live - place) * sizeof(int))
        live[place] = k
        net.pool_size = max(net.pool_size, op.position + padded(op.width))
        n_kept = n_values = 0
        for i in range(n_live + 1):
            other = &net.operations[live[i]]
            n_values += other.width if other.last_reader > k and other.kind != BS_CONSTANT else 0
            if other.last_reader > k or live[i] == 0:
                live[n_kept], n_kept = live[i], n_kept + 1
        n_live = n_kept
        if k < net.n_operations - 1:
            net.rank = min(net.rank, max(n_values, 1))
    net.pool_size += net.widest


cdef void place_operands(Network* net, Operation* op, const bs_operation* given) noexcept nogil:
    cdef const Operation* source
    cdef int i
    if n_operands(op.kind):
        op.first, source = position_of(net, given.first), source_of(net, given.first)
        op.overwrites = (op.kind == BS_PRODUCT and op.n_runs == 1 and given.n_in == source.width
                         and op == &net.operations[source.last_reader])
    if is_binary(op.kind):
        op.second = position_of(net, given.second)
    for i in range(op.width if op.kind == BS_SELECT else 0):
        op.positions[i] = position_of(net, given.indices[i])
