# Decides what a row tries next. Scalar code, for one row at a time. Each strategy owns its state, sees only the row
# and how the last descent ended, and answers by filling in a Request.
#
# Uses: base region lm problem starts iteration
# Offers: Request Report Search SearchRules choose_rules lay_out_search begin_search note_start continue_search
include "request.pyx"
include "answers.pyx"
include "restarts.pyx"
include "stopping.pyx"
include "incumbent.pyx"
include "nearest.pyx"
include "sparse.pyx"
include "policy.pyx"
