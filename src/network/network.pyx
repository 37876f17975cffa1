# Evaluating and differentiating a network. No other part reads a layer.
#
# Uses: base
# Offers: Scratch take_scratch run_body run_head differentiate pull_back
#     predict_rows jacobian_rows network_workspace_size activate_array name_activation
#     Work estimate_work rank_bound output_size
#     head_is_linear head_can_be_undone undo_head undo_head_between
#     has_kinks add_kink_spreads
#     response_scale n_responding first_layer_size centre_first_layer
#     Sketch take_sketch draw_sketch run_sketch
#     Shallow as_shallow
include "activations.pyx"
include "forward.pyx"
include "jacobian.pyx"
include "head.pyx"
include "shape.pyx"
include "response.pyx"
include "sketch.pyx"
