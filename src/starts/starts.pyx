# Points to start from: a table of samples that is looked up by target, and random ones.
#
# Uses: base network region lm problem
# Offers: FEATURES KNOWN_WEIGHT Features take_features choose_features store_features
#     LEAF Table size_table build_table free_table Query search_table find_homes nearest_entry AVOIDED_RADIUS
#     Starts lay_out_starts open_starts locate_rows remember_point look_up_start draw_start
include "features.pyx"
include "table.pyx"
include "building.pyx"
include "query.pyx"
include "inference.pyx"
include "choosing.pyx"
