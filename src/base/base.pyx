# What every part needs: lanes, small linear algebra, random numbers and pacing. All of it is offered.
#
# Uses: nothing
include "lanes.pyx"
include "dense.pyx"
include "rows.pyx"
include "lanewise.pyx"
include "scalar.pyx"
include "symmetric.pyx"
include "random.pyx"
include "chi_square.pyx"
include "pacer.pyx"
