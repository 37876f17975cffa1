# Puts the parts together: makes a plan, and takes a batch's rows through them. It has no rule of its own about answers.
#
# Uses: base network region lm problem starts search shortcut posterior
# Offers: create_plan destroy_plan invert_batch
include "plan.pyx"
include "cycle.pyx"
include "batch.pyx"
