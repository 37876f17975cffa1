! backsolve.h, declared for Fortran 2018. The header documents each name. Compile this file with your program.
!
! Write the header's shapes backwards: its x (n_rows, p) is x(p, n_rows) here, and weights are w(n_in, n_out).
! Networks and plans are type(c_ptr). Leave out an optional argument where C would pass NULL.
! The types start with their defaults, struct_size included. Point their fields at arrays with c_loc.
module backsolve
  use, intrinsic :: iso_c_binding
  implicit none
  private :: from_c

  enum, bind(c)
    enumerator :: BS_VERSION_MAJOR = 0, BS_VERSION_MINOR = 1, BS_VERSION_PATCH = 0
    enumerator :: BS_OK = 0, BS_ERROR_NULL, BS_ERROR_SIZE, BS_ERROR_LIMIT, BS_ERROR_VALUE, BS_ERROR_BOUNDS, &
      BS_ERROR_OPTIONS, BS_ERROR_WORKSPACE, BS_ERROR_STRUCT_SIZE, BS_ERROR_MEMORY, BS_ERROR_ISA, BS_ERROR_STOPPED, &
      BS_ERROR_OVERLAP
    enumerator :: BS_MAX_WIDTH = 4096, BS_MAX_OUTPUTS = 65536, BS_MAX_DEPTH = 32, BS_MAX_RANK = 256, &
      BS_MAX_CORRELATED = 1024, BS_MAX_SOLUTIONS = 1024, BS_MAX_OPERATIONS = 4096, BS_MAX_VECTOR = 65536, &
      BS_MAX_VALUES = 2097152
    enumerator :: BS_IDENTITY = 0, BS_TANH, BS_LOGISTIC, BS_RELU, BS_LEAKY_RELU, BS_ELU, BS_SOFTPLUS, BS_SILU, &
      BS_GELU, BS_GELU_TANH, BS_MISH, BS_EXP, BS_EXPM1, BS_LOG, BS_LOG1P, BS_SQRT, BS_SQUARE, BS_RECIPROCAL, BS_POWER, &
      BS_ABS, BS_STEP, BS_SIN, BS_COS, BS_ERF, BS_ARCTAN, BS_ARCSIN, BS_ARCSINH, BS_FLOOR
    enumerator :: BS_PRODUCT = 0, BS_SCALE, BS_CONSTANT, BS_SELECT, BS_ADD, BS_MULTIPLY, BS_DIVIDE, BS_MAXIMUM, &
      BS_MINIMUM, BS_ARCTAN2, BS_GATE
    enumerator :: BS_SOLVED = 0, BS_BEST_FIT, BS_LIMIT, BS_INVALID, BS_EXTRAPOLATED
    enumerator :: BS_ANY = 0, BS_NEAREST, BS_SPARSE, BS_PRIOR
    enumerator :: BS_ZERO = -1
  end enum

  real(c_double), parameter :: BS_NOVELTY_EDGE = 1.4_c_double, BS_RELATION_TOLERANCE = 1e-5_c_double

  type, bind(c) :: bs_layer
    integer(c_int) :: n_in = 0, n_out = 0
    type(c_ptr) :: weights = c_null_ptr, biases = c_null_ptr
    integer(c_int) :: activation = BS_IDENTITY
    real(c_double) :: slope = 0
  end type

  type, bind(c) :: bs_domain
    type(c_ptr) :: lower = c_null_ptr, upper = c_null_ptr, mean = c_null_ptr, covariance = c_null_ptr
  end type

  ! Values are numbered from 0, as in C.
  type, bind(c) :: bs_operation
    integer(c_int) :: kind = BS_PRODUCT, width = 0, first = 0, second = 0, n_in = 0, n_out = 0
    type(c_ptr) :: weights = c_null_ptr, biases = c_null_ptr, indices = c_null_ptr
    integer(c_int) :: activation = BS_IDENTITY
    real(c_double) :: parameter = 0
  end type

  ! A type cannot take its own size as a default, so each struct_size is written out, for 64-bit pointers.
  type, bind(c) :: bs_graph
    integer(c_size_t) :: struct_size = 88
    integer(c_int) :: n_inputs = 0, n_operations = 0
    type(c_ptr) :: operations = c_null_ptr
    type(bs_domain) :: domain
    type(c_ptr) :: monitor = c_null_ptr, sampler = c_null_ptr, std = c_null_ptr
    integer(c_int) :: n_relations = 0
  end type

  type, bind(c) :: bs_options
    integer(c_size_t) :: struct_size = 64
    type(c_ptr) :: lower = c_null_ptr, upper = c_null_ptr, fixed = c_null_ptr, prior_covariance = c_null_ptr
    integer(c_int) :: prefer = BS_ANY, noisy = 0, covariance = 0, n_solutions = 0, max_iter = 0, max_starts = 0
  end type

  type, bind(c) :: bs_rows
    type(c_ptr) :: values = c_null_ptr
    integer(c_ptrdiff_t) :: stride = 0
  end type

  type, bind(c) :: bs_batch
    integer(c_size_t) :: struct_size = 240
    integer(c_ptrdiff_t) :: n_rows = 0
    type(bs_rows) :: targets, targets_high, tol, sigma, lower, upper, fixed, x0, reference, prior_std
    type(c_ptr) :: x = c_null_ptr, status = c_null_ptr, misfit = c_null_ptr, p_value = c_null_ptr, &
      covariance = c_null_ptr, n_evals = c_null_ptr
    type(c_funptr) :: stop = c_null_funptr
    type(c_ptr) :: stop_data = c_null_ptr
  end type

  type, bind(c) :: bs_iteration
    integer(c_size_t) :: struct_size = 160
    integer(c_ptrdiff_t) :: n_rows = 0
    type(bs_rows) :: targets, x0
    real(c_double) :: penalty = 0, smoothing = 0, step = 0, gtol = 0
    integer(c_int) :: max_iter = 0
    type(c_ptr) :: x = c_null_ptr, objective = c_null_ptr, gradient_norm = c_null_ptr, step_taken = c_null_ptr, &
      n_iter = c_null_ptr, objective_history = c_null_ptr, gradient_norm_history = c_null_ptr
    type(c_funptr) :: stop = c_null_funptr
    type(c_ptr) :: stop_data = c_null_ptr
  end type

  interface
    integer(c_int) function bs_network_create(layers, n_layers, domain, network) bind(c)
      import
      type(bs_layer), intent(in) :: layers(*)
      integer(c_int), value :: n_layers
      type(bs_domain), intent(in), optional :: domain
      type(c_ptr), intent(out) :: network
    end function

    integer(c_int) function bs_network_from_graph(graph, network) bind(c)
      import
      type(bs_graph), intent(in) :: graph
      type(c_ptr), intent(out) :: network
    end function

    subroutine bs_network_destroy(network) bind(c)
      import
      type(c_ptr), value :: network
    end subroutine

    pure integer(c_int) function bs_network_inputs(network) bind(c)
      import
      type(c_ptr), value :: network
    end function

    pure integer(c_int) function bs_network_outputs(network) bind(c)
      import
      type(c_ptr), value :: network
    end function

    pure integer(c_size_t) function bs_network_workspace_size(network) bind(c)
      import
      type(c_ptr), value :: network
    end function

    integer(c_int) function bs_predict(network, n_rows, x, y, workspace, workspace_size) bind(c)
      import
      type(c_ptr), value :: network
      integer(c_ptrdiff_t), value :: n_rows
      real(c_double), intent(in) :: x(*)
      real(c_double), intent(inout) :: y(*)
      integer(c_int8_t), intent(inout) :: workspace(*)
      integer(c_size_t), value :: workspace_size
    end function

    integer(c_int) function bs_predict_std(network, n_rows, x, std, workspace, workspace_size) bind(c)
      import
      type(c_ptr), value :: network
      integer(c_ptrdiff_t), value :: n_rows
      real(c_double), intent(in) :: x(*)
      real(c_double), intent(inout) :: std(*)
      integer(c_int8_t), intent(inout) :: workspace(*)
      integer(c_size_t), value :: workspace_size
    end function

    integer(c_int) function bs_novelty(network, n_rows, x, novelty, workspace, workspace_size) bind(c)
      import
      type(c_ptr), value :: network
      integer(c_ptrdiff_t), value :: n_rows
      real(c_double), intent(in) :: x(*)
      real(c_double), intent(inout) :: novelty(*)
      integer(c_int8_t), intent(inout) :: workspace(*)
      integer(c_size_t), value :: workspace_size
    end function

    integer(c_int) function bs_jacobian(network, n_rows, x, jacobian, workspace, workspace_size) bind(c)
      import
      type(c_ptr), value :: network
      integer(c_ptrdiff_t), value :: n_rows
      real(c_double), intent(in) :: x(*)
      real(c_double), intent(inout) :: jacobian(*)
      integer(c_int8_t), intent(inout) :: workspace(*)
      integer(c_size_t), value :: workspace_size
    end function

    integer(c_int) function bs_plan_create(network, options, plan) bind(c)
      import
      type(c_ptr), value :: network
      type(bs_options), intent(in), optional :: options
      type(c_ptr), intent(out) :: plan
    end function

    subroutine bs_plan_destroy(plan) bind(c)
      import
      type(c_ptr), value :: plan
    end subroutine

    pure integer(c_size_t) function bs_plan_workspace_size(plan) bind(c)
      import
      type(c_ptr), value :: plan
    end function

    ! With intent(in) on a batch or an iteration, a compiler might assume that what it points to is unchanged too.
    integer(c_int) function bs_invert(plan, batch, workspace, workspace_size) bind(c)
      import
      type(c_ptr), value :: plan
      type(bs_batch) :: batch
      integer(c_int8_t), intent(inout) :: workspace(*)
      integer(c_size_t), value :: workspace_size
    end function

    integer(c_int) function bs_invert_row(plan, target, x0, x, status, workspace, workspace_size) bind(c)
      import
      type(c_ptr), value :: plan
      real(c_double), intent(in) :: target(*)
      real(c_double), intent(in), optional :: x0(*)
      real(c_double), intent(inout) :: x(*)
      integer(c_int), intent(out), optional :: status
      integer(c_int8_t), intent(inout) :: workspace(*)
      integer(c_size_t), value :: workspace_size
    end function

    pure integer(c_size_t) function bs_iteration_workspace_size(network) bind(c)
      import
      type(c_ptr), value :: network
    end function

    integer(c_int) function bs_inverse_iteration(network, iteration, workspace, workspace_size) bind(c)
      import
      type(c_ptr), value :: network
      type(bs_iteration) :: iteration
      integer(c_int8_t), intent(inout) :: workspace(*)
      integer(c_size_t), value :: workspace_size
    end function
  end interface

contains

  function bs_error_message(code) result(text)
    integer(c_int), intent(in) :: code
    character(:), allocatable :: text
    interface
      type(c_ptr) function c_error_message(code) bind(c, name="bs_error_message")
        import
        integer(c_int), value :: code
      end function
    end interface
    text = from_c(c_error_message(code))
  end function

  function bs_version() result(text)
    character(:), allocatable :: text
    interface
      type(c_ptr) function c_version() bind(c, name="bs_version")
        import
      end function
    end interface
    text = from_c(c_version())
  end function

  function bs_network_isa(network) result(text)
    type(c_ptr), intent(in) :: network
    character(:), allocatable :: text
    interface
      type(c_ptr) function c_network_isa(network) bind(c, name="bs_network_isa")
        import
        type(c_ptr), value :: network
      end function
    end interface
    text = from_c(c_network_isa(network))
  end function

  function from_c(address) result(text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    interface
      integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
        import
        type(c_ptr), value :: text
      end function
    end interface
    text = ""
    if (.not. c_associated(address)) return
    call c_f_pointer(address, letters, [c_strlen(address)])
    text = transfer(letters, repeat(" ", size(letters)))
  end function
end module
