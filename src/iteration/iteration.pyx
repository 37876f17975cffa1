# The inverse iteration of Huang et al. (2015), and its smoothed L1/2 penalty.
#
# Uses: base network
# Offers: iterate_batch iteration_workspace_size penalize_array
include "penalty.pyx"
include "step_bound.pyx"
include "descent.pyx"
