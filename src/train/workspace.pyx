# The layout of a network's sums, and the memory in which one thread sweeps rows.
# Uses: Pacer, selected_kernels.

@cython.final
cdef class Layout:
    """Where everything about a network of these layer sizes is kept. Allocates nothing large.

    `linear` says that the outputs have no activation and weigh the rows alike, and `shared` that they will also get
    the same ridge.
    """

    cdef readonly tuple sizes
    cdef readonly bint linear, shared
    cdef readonly Py_ssize_t depth, n_outputs, channels, block
    cdef readonly Py_ssize_t n_parameters, n_hidden_parameters, n_totals
    cdef readonly double work_per_row  # multiply-adds for the sums
    cdef Py_ssize_t[::1] fans, units, offsets
    cdef Py_ssize_t[:, ::1] sum_offsets

    def __init__(self, tuple sizes, Py_ssize_t n_rows, bint linear, bint shared, bint curved=True):
        cdef Py_ssize_t k, q, last = len(sizes) - 2
        self.sizes, self.linear, self.shared = sizes, linear, shared
        self.depth, self.n_outputs = last + 1, sizes[last + 1]
        self.channels = min(self.n_outputs, sizes[last]) if shared else self.n_outputs
        self.fans = np.array(sizes[: last + 1], np.intp) + 1
        self.units = np.array(sizes[1:], np.intp)
        self.offsets = np.cumsum([0, *np.multiply(self.fans, self.units)], dtype=np.intp)
        self.n_hidden_parameters, self.n_parameters = self.offsets[last], self.offsets[last + 1]

        self.sum_offsets = np.zeros((self.depth, self.depth), np.intp)
        self.n_totals = self.n_outputs + self.n_parameters
        for k in range(self.depth):
            for q in range(k + 1):
                self.sum_offsets[k, q] = self.n_totals
                self.n_totals += self.count_sums(k, q)
        self.work_per_row = self.n_totals
        if last > 1 or not linear:
            self.work_per_row += self.channels * (
                self.n_hidden_parameters + <double>sum(sizes[1 : last + 1]) ** 2
            )
        if not curved:  # no sweep will sum J'J
            self.work_per_row = 3 * self.n_parameters
        self.block = BLOCK_ROWS
        while self.block > WIDEST_VECTOR and (
            self.block >= 2 * n_rows or self.block * self.work_per_row > WORK_PER_BLOCK
        ):
            self.block //= 2

    cdef Py_ssize_t count_sums(self, Py_ssize_t k, Py_ssize_t q) noexcept:
        if q == self.depth - 1:
            return (1 if self.linear else self.n_outputs) * self.fans[q] * self.fans[q]
        if k == self.depth - 1:
            return self.copies(q) * self.units[q] * self.fans[q] * self.fans[k]
        if k == q:
            return triangle(self.units[k]) * triangle(self.fans[k])
        return self.units[k] * self.units[q] * self.fans[k] * self.fans[q]

    cdef bint leaves_out_readout(self, Py_ssize_t k) noexcept nogil:
        return self.linear and k == self.depth - 2

    cdef Py_ssize_t copies(self, Py_ssize_t k) noexcept nogil:
        """How many channels the sums of hidden layer k with the output layer have."""
        return 1 if self.leaves_out_readout(k) else self.channels

    cdef Py_ssize_t channels_for(self, Order order) noexcept:
        return self.channels if order == CURVATURE else 1

    def sweeper_bytes(self, Order most):
        return 8 * self.block * (5 * sum(self.sizes) + self.channels_for(most) * sum(self.sizes[1 : self.depth]))

    def equations_bytes(self):
        hidden, fan = int(self.n_hidden_parameters), int(self.fans[self.depth - 1])
        factors = 1 if self.shared else self.n_outputs
        return 8 * (hidden * (hidden + self.channels * fan) + factors * fan * fan)


cdef enum:
    WORK_PER_BLOCK = 400_000_000  # a block cannot be interrupted: a tenth of a second at worst


@cython.final
cdef class Sweeper:
    """Sweeps the rows of one table through networks of one layout, on one thread at a time.

    With `single` it computes in float32, though the table stays float64.
    """

    cdef Sweep sweep
    cdef SweepRows sweep_rows
    cdef Layout layout
    cdef Pacer pacer
    cdef list buffers
    cdef readonly object emphasis  # factors on the outputs' errors; only for sweeps that leave out J'J
    cdef bint single
    cdef real* parameters  # and the readout, in single precision
    cdef real* readout

    def __init__(
        self, Layout layout, activations, const double[:, ::1] x, const double[:, ::1] y,
        const double[::1] root_weights, Order most, checkpoint, bint single=False,
    ):
        cdef Py_ssize_t k, n, block = layout.block
        cdef Layer* layer
        cdef Sweep* sweep = &self.sweep
        self.layout, self.pacer, self.single = layout, Pacer(checkpoint), single
        self.buffers = [x, y, root_weights]
        self.emphasis = np.ones(layout.n_outputs)
        cdef double[::1] emphasis = self.emphasis
        sweep.emphasis = &emphasis[0]
        sweep.x, sweep.y, sweep.root_weights = &x[0, 0], &y[0, 0], &root_weights[0]
        sweep.depth, sweep.block, sweep.channels = layout.depth, block, layout.channels
        sweep.linear = layout.linear
        sweep.sum_offsets = &layout.sum_offsets[0, 0]
        self.sweep_rows = <SweepRows>sweep_for(selected_kernels().isa, single)
        if single:
            self.parameters, self.readout = self.reserve(layout.n_parameters), self.reserve(layout.n_parameters)
        sweep.residuals = self.reserve(layout.n_outputs * block)
        sweep.gains = self.reserve(layout.n_outputs * block)
        sweep.scratch = self.reserve(layout.fans[layout.depth - 1] * block)
        sweep.unit_pairs = self.reserve(UNIT_TILE * block)
        sweep.input_pairs = self.reserve(block * (INPUT_TILE + WIDEST_VECTOR))
        sweep.layers = <Layer*>self.reserve(layout.depth * sizeof(Layer) // sizeof(float) + 1)
        cdef real* values = self.reserve(layout.fans[0] * block)
        for k in range(layout.depth):
            layer = sweep.layers + k
            layer.fan, layer.units = layout.fans[k], layout.units[k]
            layer.offset = layout.offsets[k]
            layer.kind, layer.leak = activations[k]
            layer.inputs = values
            for n in range((layer.fan - 1) * block, layer.fan * block):
                if single:
                    (<float*>values)[n] = 1
                else:
                    values[n] = 1
            values = layer.outputs = self.reserve((layer.units + 1) * block)
            layer.inputs_by_row = self.reserve(block * layer.fan)
            layer.slopes = self.reserve(layer.units * block)
            if k < layout.depth - 1:
                layer.derivatives = self.reserve(layout.channels_for(most) * layer.units * block)

    cdef real* reserve(self, Py_ssize_t count) except NULL:
        """Zeroed memory that lives as long as this object, on a cache line, with slack."""
        cdef double[::1] buffer = np.zeros((count // 2 if self.single else count) + 2 * WIDEST_VECTOR)
        self.buffers.append(buffer)
        return <real*>((<size_t>&buffer[0] + 63) & ~<size_t>63)

    def total(
        self, const double[::1] parameters, const double[:, ::1] readout, Order order,
        Py_ssize_t start, Py_ssize_t stop, double[::1] totals,
    ):
        """Fill `totals` from rows [start, stop). Only CURVATURE needs `readout`."""
        cdef Py_ssize_t i, count = totals.shape[0]
        cdef char* sums = <char*>&totals[0]
        self.sweep.parameters = self.converted(&parameters[0], parameters.shape[0], self.parameters)
        if readout is not None:
            self.sweep.readout = self.converted(&readout[0, 0], readout.shape[0] * readout.shape[1], self.readout)
        with nogil:
            clear(sums, count * (sizeof(float) if self.single else sizeof(double)), self.pacer)
            self.add(order, start, stop, sums)
            if self.single:
                for i in range(count - 1, -1, -1):  # from the end, since the floats lie in the same memory
                    totals[i] = float_at(sums, i)

    cdef const real* converted(self, const double* values, Py_ssize_t count, real* room) noexcept:
        cdef Py_ssize_t i
        if not self.single:
            return values
        for i in range(count):
            (<float*>room)[i] = values[i]
        return room

    cdef int add(self, Order order, Py_ssize_t start, Py_ssize_t stop, void* totals) except -1 nogil:
        cdef Py_ssize_t block = self.layout.block
        cdef double work = block * (self.layout.work_per_row if order == CURVATURE else 3 * self.layout.n_parameters)
        while start < stop:
            self.sweep_rows(&self.sweep, order, start, min(start + block, stop), <real*>totals)
            self.pacer.spend(work)
            start += block
        return 0


cdef inline float float_at(const char* memory, Py_ssize_t index) noexcept nogil:
    cdef float value
    memcpy(&value, memory + index * sizeof(float), sizeof(float))
    return value


cdef int clear(char* memory, Py_ssize_t size, Pacer pacer) except -1 nogil:
    """Zero memory in pieces, because the first touch of a gigabyte takes a while."""
    cdef Py_ssize_t start, piece = 1 << 23
    for start in range(0, size, 1 << 23):
        memset(memory + start, 0, min(piece, size - start))
        pacer.spend(TOUCH_WORK * min(piece, size - start) / sizeof(double))
    return 0


cdef enum:
    TOUCH_WORK = 50  # multiply-adds that take as long as writing a number to fresh memory
