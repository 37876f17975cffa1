# One bounded Levenberg-Marquardt step in every lane.
#
# With residual r, Jacobian J, a diagonal D and the problem's precision P, the scaled move d minimises
#
#     |r + J d|² + dᵀ(D + coupling P) d + 2 linearᵀd     within the bounds.
#
# Damping, a prior and the pull of a tangent step are all such terms. Inputs that the move carries out of bounds are
# pinned there, and outputs that it carries out of their range are aimed at its edge; then it is solved again.
# A lane whose sets have settled gets the same move from each further pass, so its neighbours cannot affect it.
from libc.stddef cimport ptrdiff_t

from core cimport Arena, padded
from simd.lanes cimport at_most, bits_of, clip, equal, lane, larger, less, madd, mask, mask_of, only, root, splat, where

cdef enum:
    RELEASING_PASSES = 4  # later passes only add to the sets, so they cannot cycle
    PASSES = 8            # a move that is still unsettled then is within bounds, and is judged like any other

cdef const double TANGENT_DAMPING = 1e-10  # times |J|²: so little that the step keeps to the linearised target


cdef struct Step:
    bint dual  # solve for the outputs' multipliers, not for the move

    # What it starts from.
    lane* x
    lane* value     # (m) at x
    lane* jacobian  # (m, p) weighted and scaled
    lane damping
    lane* metric         # (p) diagonal weights on a move's length,
    unsigned correlated  # but in these lanes the precision measures it
    lane pull            # the share of the way to the centre that a tangent step tries for

    # What it finds.
    lane* move       # (p) scaled
    lane* change     # (m) the Jacobian times the move
    lane predicted   # fall in cost
    lane length      # squared, in the metric
    lane curvature   # of the undamped model along the move, times its length
    lane approach    # of the last tangent step: minus half the derivative of the squared distance to the centre
    lane* influence  # (p) of each input at that step, against their mean

    # Scratch.
    lane* residual   # (m)
    lane* diagonal   # (p)
    lane* linear     # (p)
    lane* gradient   # (p)
    lane* slope      # (p) half the gradient of the squared distance to the centre
    lane* room_below  # (p)
    lane* room_above
    mask* pinned     # (p)
    mask* active     # (m)
    lane* active_rows  # (m, p)
    lane* pushed     # (m, p) in the dual form
    lane* normal     # (p, p) in the primal form
    lane* factors
    lane* spare


cdef void lay_out_step(Step* step, Arena* arena, size_t p, size_t m, bint dual) noexcept nogil:
    step.dual = dual
    step.x, step.value, step.jacobian = take_lanes(arena, p), take_lanes(arena, m), take_lanes(arena, m * p)
    step.move, step.diagonal, step.gradient = take_lanes(arena, p), take_lanes(arena, p), take_lanes(arena, p)
    step.linear, step.slope = take_lanes(arena, padded(p)), take_lanes(arena, padded(p))
    step.room_below, step.room_above = take_lanes(arena, p), take_lanes(arena, p)
    step.metric, step.influence = take_lanes(arena, p), take_lanes(arena, p)
    step.change, step.residual = take_lanes(arena, m), take_lanes(arena, m)
    step.pinned, step.active = <mask*>take_lanes(arena, p), <mask*>take_lanes(arena, m)
    step.spare = take_lanes(arena, 3 * padded(p) + m)
    step.normal, step.factors = take_lanes(arena, 0 if dual else p * p), take_lanes(arena, m * m if dual else p * p)
    # These are always written before they are read.
    step.active_rows, step.pushed = take_lanes(arena, m * p), take_lanes(arena, m * p if dual else 0)


cdef double step_work(double p, double m, bint dual, bint has_precision) noexcept nogil:
    """In vector operations."""
    cdef double order = m if dual else p
    cdef double work = 200 + m * p * (4 + order / 2) + order * order * order / 3 + 20 * (m + p)
    return work + p * p * (2 + m * dual) if has_precision else work


cdef void apply_metric(const Step* step, const LeastSquares* system, const lane* vector, lane* out) noexcept nogil:
    """The matrix that measures moves and distances, times a vector. Out is padded."""
    cdef mask correlated = mask_of(step.correlated)
    cdef int i
    if step.correlated:
        multiply(&system.precision.packed, NULL, <lane*>vector, out, 1)
    for i in range(system.p):
        out[i] = where(correlated, out[i], step.metric[i] * vector[i])


cdef lane set_quadratic(Step* step, const LeastSquares* system, unsigned tangent) noexcept nogil:
    """Set the diagonal and the linear term. Returns the coupling."""
    cdef mask correlated = mask_of(step.correlated)
    cdef lane damping = step.damping, size
    cdef int i
    if tangent:
        size = dot(step.jacobian, step.jacobian, system.n_residuals * system.p)
        damping = where(mask_of(tangent), TANGENT_DAMPING * size + 1e-100, damping)
        find_offset(system, step.x, step.spare)
        apply_metric(step, system, step.spare, step.slope)
    for i in range(system.p):
        step.diagonal[i] = only(~correlated, damping * step.metric[i])
        step.linear[i] = only(mask_of(tangent), damping * step.pull * step.slope[i]) if tangent else splat(0)
    if not system.has_prior:
        return only(correlated, damping)
    find_offset(system, step.x, step.spare)
    apply_prior(system, step.spare, step.linear)
    for i in range(system.p):
        step.diagonal[i] = step.diagonal[i] + system.stiffness[i]
    return system.noise_unit * system.noise_unit


cdef void solve_primal(
    Step* step, const LeastSquares* system, const lane* jacobian, lane coupling, bint new_rows
) noexcept nogil:
    """(JᵀJ + D + coupling P) d = -gradient, with an identity row for each pinned input."""
    cdef ptrdiff_t p = system.p, i, k
    cdef lane* rhs = step.spare + 2 * p
    cdef lane entry
    if new_rows:
        dot_pairs(columns_of(jacobian, system.n_residuals, p), columns_of(jacobian, system.n_residuals, p), step.normal)
        for i in range(p):
            step.normal[i * p + i] = step.normal[i * p + i] + step.diagonal[i]
            if system.precision:
                for k in range(i + 1):
                    entry = splat(system.precision.entries[i * p + k])
                    step.normal[i * p + k] = madd(coupling, entry, step.normal[i * p + k])
    for i in range(p):
        step.move[i] = only(step.pinned[i], step.move[i])
        rhs[i] = -step.gradient[i]
        for k in range(i):
            entry = step.normal[i * p + k]
            rhs[i] = madd(-entry, step.move[k], rhs[i])
            rhs[k] = madd(-entry, step.move[i], rhs[k])
            step.factors[i * p + k] = only(~(step.pinned[i] | step.pinned[k]), entry)
        step.factors[i * p + i] = where(step.pinned[i], splat(1), step.normal[i * p + i])
    factorise(step.factors, p, step.spare)
    substitute(step.factors, p, rhs)
    for i in range(p):
        step.move[i] = where(step.pinned[i], step.move[i], rhs[i])


cdef void push_correlated(
    Step* step, const LeastSquares* system, const lane* row, lane coupling, lane* pushed
) noexcept nogil:
    """In correlated lanes, the free inputs' correlation, over the damping, times a row of the Jacobian."""
    cdef lane* product = step.spare + system.p
    cdef lane inverse = 1 / coupling
    cdef int i
    for i in range(system.p):
        step.spare[i] = only(~step.pinned[i], row[i])
    multiply(&system.correlation.packed, NULL, step.spare, product, 1)
    for i in range(system.p):
        pushed[i] = where(mask_of(step.correlated), only(~step.pinned[i], product[i] * inverse), pushed[i])


cdef void solve_dual(Step* step, const LeastSquares* system, const lane* jacobian, lane coupling) noexcept nogil:
    """With C = D⁻¹ on the free inputs and b the move if J were 0: (J C Jᵀ + I) v = r + J b, and d = b - C Jᵀv."""
    cdef ptrdiff_t p = system.p, m = system.n_residuals, i, j
    cdef mask correlated = mask_of(step.correlated)
    cdef lane* compliance = step.spare
    for i in range(p):
        compliance[i] = only(~(step.pinned[i] | correlated), 1 / step.diagonal[i])
        step.move[i] = where(step.pinned[i], step.move[i], -compliance[i] * step.linear[i])
    for j in range(m):
        for i in range(p):
            step.pushed[j * p + i] = compliance[i] * jacobian[j * p + i]
    if step.correlated:
        for j in range(m):
            push_correlated(step, system, jacobian + j * p, coupling, step.pushed + j * p)
    dot_pairs(rows_of(jacobian, m, p), rows_of(step.pushed, m, p), step.factors)
    dot_each(rows_of(jacobian, m, p), step.move, step.change)
    for j in range(m):
        step.factors[j * m + j] = step.factors[j * m + j] + 1
        step.change[j] = step.change[j] + step.residual[j]
    factorise(step.factors, m, step.spare)
    substitute(step.factors, m, step.change)
    dot_each(columns_of(step.pushed, m, p), step.change, step.spare)
    for i in range(p):
        step.move[i] = step.move[i] - step.spare[i]


cdef void find_multipliers(
    Step* step, const LeastSquares* system, const lane* jacobian, lane coupling, lane* out
) noexcept nogil:
    """Half the model's gradient at the move. Out is padded."""
    cdef lane* left = out + padded(system.p)
    cdef int i, j
    for j in range(system.n_residuals):
        left[j] = step.residual[j] + (only(step.active[j], step.change[j]) if system.ranged else step.change[j])
    if system.precision:
        multiply(&system.precision.packed, NULL, step.move, out, 1)
    dot_each(columns_of(jacobian, system.n_residuals, system.p), left, left + system.n_residuals)
    for i in range(system.p):
        out[i] = madd(step.diagonal[i], step.move[i], step.linear[i]) + left[system.n_residuals + i] + (
            coupling * out[i] if system.precision else splat(0)
        )


cdef unsigned update_pins(
    Step* step, const LeastSquares* system, unsigned lanes, const lane* jacobian, lane coupling, bint release
) noexcept nogil:
    """Pin inputs that left their bounds, and free pinned ones that pull inwards. Returns the lanes that changed."""
    cdef mask changed = mask_of(0), held = changed, outside, freed = changed
    cdef lane zero = splat(0)
    cdef int i
    for i in range(system.p):
        held = held | (step.pinned[i] & less(step.room_below[i], step.room_above[i]))
    if step.dual:  # there the multipliers of a correlated lane are not exact
        held = held & mask_of(~step.correlated)
    release = release and bits_of(held) & lanes
    if release:
        find_multipliers(step, system, jacobian, coupling, step.spare)
    for i in range(system.p):
        if release:
            freed = held & step.pinned[i] & (less(step.spare[i], zero) & less(step.move[i], step.room_above[i])
                                             | less(zero, step.spare[i]) & less(step.room_below[i], step.move[i]))
        outside = less(step.move[i], step.room_below[i]) | less(step.room_above[i], step.move[i])
        step.move[i] = clip(step.move[i], step.room_below[i], step.room_above[i])
        step.pinned[i] = (step.pinned[i] | outside) & ~freed
        changed = changed | outside | freed
    return bits_of(changed) & lanes


cdef inline lane edge_ahead(const Step* step, const LeastSquares* system, int j, lane change) noexcept nogil:
    """The weighted change of output j that is nearest to this one and lies within its interval."""
    cdef lane weight = system.weight[j]
    return clip(change, weight * (system.low[j] - step.value[j]), weight * (system.high[j] - step.value[j]))


cdef unsigned update_ranges(Step* step, const LeastSquares* system, bint release) noexcept nogil:
    """Aim at the edge of each range that step.change ends outside, and ignore the rest. Returns changed lanes."""
    cdef mask changed = mask_of(0), outside, active
    cdef lane edge, residual
    cdef int i, j
    for j in range(system.n_residuals):
        edge = edge_ahead(step, system, j, step.change[j])
        outside = ~equal(edge, step.change[j]) | equal(system.low[j], system.high[j])
        active = outside if release else outside | step.active[j]
        residual = where(outside, -edge, only(active, step.residual[j]))
        changed = changed | (active ^ step.active[j]) | ~equal(residual, step.residual[j])
        step.active[j], step.residual[j] = active, residual
        for i in range(j * system.p, (j + 1) * system.p):
            step.active_rows[i] = only(active, step.jacobian[i])
    return bits_of(changed)


cdef inline void find_gradient(Step* step, const LeastSquares* system, const lane* jacobian) noexcept nogil:
    cdef int i
    dot_each(columns_of(jacobian, system.n_residuals, system.p), step.residual, step.gradient)
    for i in range(system.p):
        step.gradient[i] = step.gradient[i] + step.linear[i]


cdef void find_move(Step* step, const LeastSquares* system, unsigned lanes, lane coupling) noexcept nogil:
    cdef const lane* jacobian = step.active_rows if system.ranged else step.jacobian
    cdef lane zero = splat(0)
    cdef unsigned new_rows = lanes, new_pins
    cdef int i, j, done
    for j in range(system.n_residuals):
        step.change[j] = zero
        step.residual[j] = -edge_ahead(step, system, j, zero)
    if system.ranged:
        update_ranges(step, system, True)
    find_gradient(step, system, jacobian)
    for i in range(system.p):
        step.move[i] = zero
        step.room_below[i] = (system.lower[i] - step.x[i]) * system.inverse_scale[i]
        step.room_above[i] = (system.upper[i] - step.x[i]) * system.inverse_scale[i]
        step.pinned[i] = (equal(step.room_below[i], zero) & at_most(zero, step.gradient[i])
                          | equal(step.room_above[i], zero) & at_most(step.gradient[i], zero))
    for done in range(PASSES):
        if step.dual:
            solve_dual(step, system, jacobian, coupling)
        else:
            solve_primal(step, system, jacobian, coupling, new_rows)
        dot_each(rows_of(step.jacobian, system.n_residuals, system.p), step.move, step.change)
        new_pins = update_pins(step, system, lanes, jacobian, coupling, done < RELEASING_PASSES)
        new_rows = update_ranges(step, system, done < RELEASING_PASSES) & lanes if system.ranged else 0
        if not new_pins | new_rows:
            return
        if new_rows:
            find_gradient(step, system, jacobian)
    dot_each(rows_of(step.jacobian, system.n_residuals, system.p), step.move, step.change)


cdef void measure_influence(Step* step, const LeastSquares* system, mask chosen) noexcept nogil:
    """The length of each column of J in the dual system just solved: √(J_iᵀ (J C Jᵀ + I)⁻¹ J_i), over its mean."""
    cdef const lane* jacobian = step.active_rows if system.ranged else step.jacobian
    cdef lane* column = step.spare + system.p
    cdef lane total = splat(1e-300), square
    cdef int i, j
    for i in range(system.p):
        for j in range(system.n_residuals):
            column[j] = jacobian[j * system.p + i]
        substitute(step.factors, system.n_residuals, column)
        square = splat(0)
        for j in range(system.n_residuals):
            square = madd(column[j], jacobian[j * system.p + i], square)
        step.spare[i] = root(larger(square, splat(0)))
        total = total + step.spare[i]
    for i in range(system.p):
        step.influence[i] = where(chosen, step.spare[i] * system.p / total, step.influence[i])


cdef void predict_fall(Step* step, const LeastSquares* system, lane residual_cost) noexcept nogil:
    """What the model expects of the move."""
    cdef lane left, after = splat(0), curvature = after
    cdef int j
    for j in range(system.n_residuals):
        left = step.change[j] - edge_ahead(step, system, j, step.change[j])
        after = madd(left, left, after)
        curvature = madd(step.change[j], step.change[j], curvature)
    step.predicted, step.curvature = residual_cost - after, curvature
    if system.has_prior:
        left = apply_prior(system, step.move, step.spare)
        step.curvature = step.curvature + left
        step.predicted = step.predicted - left - 2 * dot(step.linear, step.move, system.p)
    apply_metric(step, system, step.move, step.spare)
    step.length = dot(step.move, step.spare, system.p)


cdef inline void make_move(const Step* step, const LeastSquares* system, mask chosen, lane* trial) noexcept nogil:
    """A pinned input lands on its bound exactly."""
    cdef lane moved
    cdef int i
    for i in range(system.p):
        moved = madd(step.move[i], splat(system.scale[i]), step.x[i])
        moved = where(at_most(step.room_above[i], step.move[i]), system.upper[i], moved)
        moved = where(at_most(step.move[i], step.room_below[i]), system.lower[i], moved)
        trial[i] = where(chosen, moved, trial[i])
