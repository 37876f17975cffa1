# SOAP (Vyas et al., "SOAP: Improving and Stabilizing Shampoo using Adam", 2024), on minibatches in single precision.
#
# For a layer's gradient G, a matrix, Adam runs on U'G V, where U and V hold the eigenvectors of the running means of
# G G' and G'G. In those axes the curvature is nearly diagonal, which is what Adam assumes.
# Uses: Layout, Sweeper and lapack.pyx.
from libc.math cimport pow, sqrtf

cdef const float MOMENTUM = 0.95
cdef const float MEMORY = 0.99  # of the squares
cdef const float AXES_MEMORY = 0.9  # of G G' and G'G, which are taken every second step
cdef const float TINY = 1e-24  # keeps the squares of an idle weight's gradient from turning subnormal and slow

MOST_ROTATED = 256  # a longer side of a layer keeps its own axes


@cython.final
cdef class Side:
    """The running mean of the gradient's squares along one side of a layer, and its eigenvectors as columns."""

    cdef float[:, ::1] squares, axes
    cdef bint rotates

    def __init__(self, Py_ssize_t size, bint rotates):
        self.rotates = rotates and size <= MOST_ROTATED
        self.axes = np.eye(size if self.rotates else 1, dtype=np.float32)
        self.squares = np.zeros_like(self.axes)

    cdef renew(self, momentum, variance, bint first):
        """Turn the axes by one step of subspace iteration, and take along Adam's means, whose rows lie on them."""
        if not self.rotates:
            return
        old, squares = np.asarray(self.axes), np.asarray(self.squares)
        squares = squares / (squares.trace() + TINY) + np.float32(1e-9) * np.eye(len(old), dtype=np.float32)
        images = squares @ (np.linalg.eigh(squares)[1] if first else old)
        order = np.argsort(-np.square(images).sum(axis=0), kind="stable")
        new = np.ascontiguousarray(qr(images[:, order], overwrite_a=True, check_finite=False)[0])
        turn = new.T @ old
        momentum[:], variance[:] = turn @ momentum, np.square(turn) @ variance
        self.axes = new


@cython.final
cdef class SoapLayer:
    cdef Side left, right
    cdef int units, fan
    cdef float[:, ::1] momentum, variance, scratch

    def __init__(self, int units, int fan, bint rotates):
        self.units, self.fan, self.left, self.right = units, fan, Side(units, True), Side(fan, rotates)
        self.momentum, self.variance, self.scratch = np.zeros((3, units, fan), np.float32)

    cdef renew(self, bint first):
        momentum, variance = np.asarray(self.momentum), np.asarray(self.variance)
        self.left.renew(momentum, variance, first)
        self.right.renew(momentum.T, variance.T, first)

    cdef void observe(self, float* gradient) noexcept nogil:
        cdef int units = self.units, fan = self.fan
        if self.left.rotates:
            multiply_singles(&self.left.squares[0, 0], AXES_MEMORY, gradient, False, gradient, True, units, fan, units)
        if self.right.rotates:
            multiply_singles(&self.right.squares[0, 0], AXES_MEMORY, gradient, True, gradient, False, fan, units, fan)

    cdef void rotate(self, float* matrix, bint back) noexcept nogil:
        """To U' matrix V, or back."""
        cdef float* between = &self.scratch[0, 0]
        cdef int units = self.units, fan = self.fan
        if self.left.rotates:
            multiply_singles(between, 0, &self.left.axes[0, 0], not back, matrix, False, units, units, fan)
        else:
            memcpy(between, matrix, units * fan * sizeof(float))
        if self.right.rotates:
            multiply_singles(matrix, 0, between, False, &self.right.axes[0, 0], back, units, fan, fan)
        else:
            memcpy(matrix, between, units * fan * sizeof(float))

    cdef void step(self, float* weights, float* gradient, float rate, float kept) noexcept nogil:
        """Shrink the weights to the share `kept`, and move them. Overwrites the gradient."""
        cdef float* momentum = &self.momentum[0, 0]
        cdef float* variance = &self.variance[0, 0]
        cdef float one = 1
        cdef Py_ssize_t i, size = self.units * self.fan
        self.rotate(gradient, False)
        for i in range(size):
            momentum[i] = MOMENTUM * momentum[i] + (one - MOMENTUM) * gradient[i] + TINY
            variance[i] = MEMORY * variance[i] + (one - MEMORY) * gradient[i] * gradient[i] + TINY
            gradient[i] = momentum[i] / sqrtf(variance[i])
        self.rotate(gradient, True)
        for i in range(size):
            weights[i] = kept * weights[i] - rate * gradient[i]


@cython.final
cdef class Soap:
    """Moves float32 `parameters` in place. Each step shrinks them by the share `decay` times its rate."""

    cdef Sweeper sweeper
    cdef Layout layout
    cdef list layers
    cdef float[::1] parameters, totals, factors
    cdef double decay
    cdef Py_ssize_t n_steps

    def __init__(self, Sweeper sweeper, float[::1] parameters, double decay, bint rotates_inputs):
        self.sweeper, self.layout, self.parameters, self.decay = sweeper, sweeper.layout, parameters, decay
        self.layers = [
            SoapLayer(self.layout.units[k], self.layout.fans[k], k > 0 or rotates_inputs)
            for k in range(self.layout.depth)
        ]
        self.totals = np.empty(self.layout.n_outputs + self.layout.n_parameters, np.float32)
        self.factors = np.empty(self.layout.fans[0], np.float32)

    def advance(self, const Py_ssize_t[:, ::1] batches, const double[::1] rates, double lasso):
        """Take a step for each batch of row numbers, then renew the axes. Return the mean squared error.

        The objective is half a batch's squared errors, plus `lasso` times the norm of each input's weights.
        """
        cdef Py_ssize_t step, k, c, m = self.layout.n_outputs
        cdef SoapLayer layer
        cdef double rate, errors = 0
        cdef float* gradient
        cdef bint first = self.n_steps == 0
        for step in range(batches.shape[0]):
            self.n_steps += 1
            rate = rates[step] * (1 - pow(MEMORY, self.n_steps)) ** 0.5 / (1 - pow(MOMENTUM, self.n_steps))
            with nogil:
                self.differentiate(&batches[step, 0], batches.shape[1])
            if lasso:
                self.add_lasso(lasso)
            for c in range(m):
                errors += self.totals[c]
            for k in range(self.layout.depth):
                layer, gradient = self.layers[k], &self.totals[m + self.layout.offsets[k]]
                with nogil:
                    if step % 2 == 0:
                        layer.observe(gradient)
                    layer.step(&self.parameters[self.layout.offsets[k]], gradient, rate, 1 - self.decay * rates[step])
        for layer in self.layers:
            layer.renew(first)
        return errors / (batches.shape[0] * batches.shape[1] * m)

    cdef int differentiate(self, const Py_ssize_t* rows, Py_ssize_t count) except -1 nogil:
        """Fill `totals` with the batch's sums."""
        memset(&self.totals[0], 0, self.totals.shape[0] * sizeof(float))
        self.sweeper.sweep.parameters, self.sweeper.sweep.chosen = <const real*>&self.parameters[0], rows
        return self.sweeper.add(GRADIENT, 0, count, &self.totals[0])

    cdef void add_lasso(self, double lasso) noexcept nogil:
        cdef Py_ssize_t i, a, fan = self.layout.fans[0]
        cdef const float* weights = &self.parameters[0]
        cdef float* gradient = &self.totals[self.layout.n_outputs]
        cdef float* factors = &self.factors[0]
        for a in range(fan):
            factors[a] = TINY
        for i in range(self.layout.units[0]):
            for a in range(fan):
                factors[a] += weights[i * fan + a] * weights[i * fan + a]
        for a in range(fan - 1):
            factors[a] = lasso / sqrtf(factors[a])
        for i in range(self.layout.units[0]):
            for a in range(fan - 1):
                gradient[i * fan + a] += factors[a] * weights[i * fan + a]
