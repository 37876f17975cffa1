# What is asked of a row, as data: its targets and their noise, what is allowed, when it is met, and its delivery.
# It poses the row to lm/ as least squares, and knows nothing of how an answer is searched for.
#
# Uses: base network region lm
# Offers: Problem take_problem find_precision
#     Bounds take_bounds open_bounds gather_bounds valid_bounds
#     Question lay_out_question open_question pose_rows DEFAULT_TOL hold_inputs
#     Aim WELL_INSIDE ANYWHERE LEAST_MISFIT RELAXED first_aim is_stiff take_aim only_aim_keeps_off
#     confine is_confined count_free
#     Row lower_bound upper_bound reference_of x0_of width_of leaves_region aims_raw count_targets count_values
#     Evaluation take_evaluation evaluate_points linearise soften harden SOFT_STEPS
#     Ending Answer UNSETTLED is_met is_plausible judge_ending plausible_cost cost_of_chi_square meets_value
#     deliver deliver_met Backlog Waiting open_backlog queue_row
include "shared.pyx"
include "bounds.pyx"
include "question.pyx"
include "aims.pyx"
include "row.pyx"
include "confinement.pyx"
include "residuals.pyx"
include "verdict.pyx"
include "delivery.pyx"
include "backlog.pyx"
