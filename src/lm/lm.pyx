# Bounded Levenberg-Marquardt, with another problem in each lane. It is given residuals, their Jacobian and a
# quadratic. It knows no network and reads no option.
#
# Uses: base
# Offers: LeastSquares prior_cost
#     Descent Method Course Trial Outcome lay_out_descent open_descent step_work
#     set_course clip_trials judge_trials jacobian_to_fill note_jacobians take_steps
#     step_from_arrays
include "least_squares.pyx"
include "step.pyx"
include "descent.pyx"
include "judge.pyx"
include "direct.pyx"
