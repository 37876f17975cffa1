# Where a network's inputs are expected to lie, and what its outputs do there. These give the solver its units:
# an input moves by Δx / scale and an output misses by Δy / spread, both of order 1 whatever the user's units.
#
# Uses: base network
# Offers: Region take_region find_region cut scale_point move_inside draw_from_box draw_likely
#     Monitor take_monitor find_inside differentiate_monitor Survey take_survey survey_outputs
#     Probe take_probe draw_from_domain draw_probe evaluate_probe differentiate_probe
include "extent.pyx"
include "draws.pyx"
include "monitor.pyx"
include "probe.pyx"
include "survey.pyx"
