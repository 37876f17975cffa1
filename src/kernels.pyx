# All vector code, as one unit that is compiled once for each instruction set. Each folder is a part, whose
# file of the same name says what it uses and offers; tests/test_layers.py holds them to that.
#
# Nothing here may touch Python, and the module is never imported: a module-level variable would stay 0,
# so constants are enums or `cdef const`.
from core cimport Kernels
from simd.lanes cimport ISA_NAME

include "base/base.pyx"
include "network/network.pyx"
include "iteration/iteration.pyx"
include "region/region.pyx"
include "lm/lm.pyx"
include "problem/problem.pyx"
include "starts/starts.pyx"
include "search/search.pyx"
include "shortcut/shortcut.pyx"
include "posterior/posterior.pyx"
include "solver/solver.pyx"


cdef public void fill_kernels "BS_FILL_KERNELS"(void* table) noexcept nogil:
    cdef Kernels* kernels = <Kernels*>table
    kernels.isa = ISA_NAME
    kernels.name_activation = name_activation
    kernels.has_inverse = has_inverse
    kernels.suits_layers = suits_layers
    kernels.step_from_arrays = step_from_arrays
    kernels.activate = activate_array
    kernels.penalize = penalize_array
    kernels.network_workspace_size = network_workspace_size
    kernels.predict = predict_rows
    kernels.jacobian = jacobian_rows
    kernels.create_plan = create_plan
    kernels.destroy_plan = destroy_plan
    kernels.invert = invert_batch
    kernels.iteration_workspace_size = iteration_workspace_size
    kernels.inverse_iteration = iterate_batch
