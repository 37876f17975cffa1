# What the data say of the inputs round an answer. It runs after the search, on its own state.
#
# Uses: base network region lm problem
# Offers: Covariances lay_out_covariances find_covariances
include "covariance.pyx"
