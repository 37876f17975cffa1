# A bound L on the curvature of the inverse iteration's objective. Any step below 2 / L lowers it.
#
# For y = g(u), u = w·f(V x + b) + c, the Hessian of (y − O)² / 2 = q(u) is q″ ∇u ∇uᵀ + q′ ∇²u, and
#
#     |∇u|  ≤ G = max|f′| min(Σ |w_i| |v_i|, |V| |w|)
#     |∇²u| ≤ H = max|f″| λmax(Σ |w_i| v_i v_iᵀ)
#
# With R the largest |y − O|, that gives G² + R H for a linear output and (1/16 + R max|g″|) G² + R H / 4 for a
# logistic one. The smoothed penalty adds √(3/2) a^(−3/2) for each unit of its strength.
from libc.math cimport fabs, sqrt
from libc.stdint cimport uint64_t

from capi.backsolve cimport BS_IDENTITY, BS_LOGISTIC, BS_TANH
from core cimport Matrix, Network, position

cdef const double LOGISTIC_BEND = 0.09622504486493763  # max|f″| = 1 / (6√3); tanh's is 8 times this


cdef struct Curvature:
    bint known
    bint linear_output
    double slope, bend  # G and H
    double least, most  # of y


cdef double largest_eigenvalue(const Matrix* matrix, const double* weights, double* spare) noexcept nogil:
    """Of Σ weights[i] row_i row_iᵀ, by power iteration. Spare holds two rows."""
    cdef int n = matrix.n_columns, i, k, _
    cdef double* image = spare + n
    cdef double value = 0, previous, product
    cdef uint64_t state = 5
    for k in range(n):
        spare[k] = random_normal(&state)
    for _ in range(<int>clamp(2e7 / n / matrix.n_rows, 10, 2000)):
        fill(image, 0, n)
        for i in range(matrix.n_rows):
            product = 0
            for k in range(n):
                product += matrix.doubles[position(matrix, i, k)] * spare[k]
            for k in range(n):
                image[k] += weights[i] * product * matrix.doubles[position(matrix, i, k)]
        previous, value = value, sqrt(inner(image, image, n))
        if not fabs(value - previous) > 1e-14 * value:
            break
        for k in range(n):
            spare[k] = image[k] / value
    return value


cdef Curvature bound_curvature(const Network* net, double* spare) noexcept nogil:
    """Known for one logistic or tanh hidden layer and one logistic or linear output. Spare holds 3 widest layers."""
    cdef Curvature bound = Curvature(False, False, 0, 0, 0, 1)
    cdef Shallow shallow
    if not as_shallow(net, &shallow):
        return bound
    cdef int hidden = shallow.inner, output = shallow.outer, i, k
    if hidden not in (BS_LOGISTIC, BS_TANH) or output not in (BS_IDENTITY, BS_LOGISTIC):
        return bound
    cdef const Matrix* first = shallow.first
    cdef double* sizes = spare + 2 * net.p
    cdef double by_rows = 0, weight, squares, lowest = -1 if hidden == BS_TANH else 0
    bound.least = bound.most = shallow.bias
    for i in range(first.n_rows):
        weight = shallow.weights.doubles[position(shallow.weights, 0, i)]
        bound.least += min(weight, weight * lowest)
        bound.most += max(weight, weight * lowest)
        sizes[i], squares = fabs(weight), 0
        for k in range(net.p):
            squares += first.doubles[position(first, i, k)] ** 2
        by_rows += sizes[i] * sqrt(squares)
    bound.bend = (8 if hidden == BS_TANH else 1) * LOGISTIC_BEND * largest_eigenvalue(first, sizes, spare)
    squares = inner(sizes, sizes, first.n_rows)
    fill(sizes, 1, first.n_rows)
    cdef double by_norms = sqrt(squares * largest_eigenvalue(first, sizes, spare))
    bound.slope = (1 if hidden == BS_TANH else 0.25) * min(by_rows, by_norms)
    bound.known, bound.linear_output = True, output == BS_IDENTITY
    return bound


cdef double network_curvature(const Curvature* bound, double target) noexcept nogil:
    cdef double reach = max(fabs(target - bound.least), fabs(target - bound.most)), square = bound.slope * bound.slope
    if bound.linear_output:
        return square + reach * bound.bend
    reach = max(fabs(target), fabs(1 - target))
    return (0.0625 + reach * LOGISTIC_BEND) * square + reach * bound.bend / 4


cdef inline double penalty_curvature(double strength, double smoothing) noexcept nogil:
    return strength * sqrt(1.5 / smoothing) / smoothing
