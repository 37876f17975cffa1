# A first pass that finishes the easy exact targets without a Jacobian, and queues the rest for the solver:
#
#     table entry (entries.pyx) → secant steps on the sketch (secant.pyx) → check on the network itself (check.pyx)
#
# Uses: base network region problem starts
# Offers: ShortcutPlan shortcut_applies plan_shortcut
#     SLOTS Shortcut lay_out_shortcut open_shortcut has_work advance_shortcut
include "state.pyx"
include "secant.pyx"
include "entries.pyx"
include "check.pyx"
include "advance.pyx"
