# Evaluating and differentiating a network. No other part reads an operation.
#
# Uses: base
# Offers: Scratch take_scratch run_network run_body run_head differentiate pull_back
#     predict_rows jacobian_rows network_workspace_size activate_array name_activation has_inverse suits_layers
#     Work estimate_work output_size is_logarithmic
#     head_is_linear undo_head undo_head_between
#     has_kinks add_kink_spreads
#     is_layered response_scale n_responding first_layer_size centre_first_layer
#     Sketch take_sketch draw_sketch run_sketch
#     Shallow as_shallow
include "activations.pyx"
include "operations.pyx"
include "forward.pyx"
include "chain_rule.pyx"
include "jacobian.pyx"
include "head.pyx"
include "shape.pyx"
include "response.pyx"
include "sketch.pyx"
