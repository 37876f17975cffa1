! Calls each function of the Fortran module on y = (x1 + 2 x2, 3 x2, x1), whose weights show the array order.
program every_function
  use, intrinsic :: iso_c_binding
  use backsolve
  implicit none

  real(c_double), target :: w(2, 3) = reshape([1, 2, 0, 3, 1, 0], [2, 3]), b(3) = 0, lower(2) = -9, upper(2) = 9
  real(c_double), target :: x(2, 2) = reshape([1, 2, -3, 4], [2, 2]), y(3, 2), jacobian(2, 3, 2)
  real(c_double), target :: found(2, 2), zero(2) = 0
  integer(c_int8_t) :: workspace(100000)
  integer(c_size_t), parameter :: room = size(workspace)
  type(c_ptr) :: network, plan
  type(bs_operation), target :: steps(2)
  type(bs_graph), target :: graph, companion
  type(bs_options) :: options
  type(bs_batch) :: batch
  type(bs_iteration) :: job
  integer(c_int) :: status

  if (options%struct_size /= c_sizeof(options) .or. batch%struct_size /= c_sizeof(batch)) error stop "struct_size"
  if (job%struct_size /= c_sizeof(job)) error stop "struct_size"
  if (bs_network_create([bs_layer(2, 3, c_loc(w), c_loc(b))], 1, network=network) /= BS_OK) error stop "create"
  if (bs_network_inputs(network) /= 2 .or. bs_network_outputs(network) /= 3) error stop "sizes"

  if (bs_predict(network, 2_c_ptrdiff_t, x, y, workspace, bs_network_workspace_size(network)) /= BS_OK) error stop 1
  call expect([y], [5, 6, 1, 5, 12, -3])
  if (bs_jacobian(network, 2_c_ptrdiff_t, x, jacobian, workspace, room) /= BS_OK) error stop 2
  call expect([jacobian(:, :, 2)], nint([w]))

  print '(a)', bs_error_message(bs_plan_create(network, plan=plan))
  options = bs_options(lower=c_loc(lower), upper=c_loc(upper))
  if (bs_plan_create(network, options, plan) /= BS_OK) error stop 3
  if (bs_invert_row(plan, y(:, 2), x=found, status=status, workspace=workspace, workspace_size=room) /= BS_OK) &
    error stop 4
  if (status /= BS_SOLVED) error stop "status"
  call expect(found(:, 1), [-3, 4])

  batch = bs_batch(n_rows=2, targets=bs_rows(c_loc(y), 3), x=c_loc(found))
  if (bs_invert(plan, batch, workspace, bs_plan_workspace_size(plan)) /= BS_OK) error stop 5
  call expect([found], nint([x]))

  found = 0
  job = bs_iteration(n_rows=2, targets=bs_rows(c_loc(y), 3), x0=bs_rows(c_loc(zero)), x=c_loc(found))
  if (bs_inverse_iteration(network, job, workspace, bs_iteration_workspace_size(network)) /= BS_OK) error stop 6
  call expect([found], nint([x]))

  print '(a)', bs_version()
  print '(a)', bs_network_isa(network)
  call bs_plan_destroy(plan)
  call bs_network_destroy(network)

  ! The square of the same layer's second output.
  steps(1) = bs_operation(BS_PRODUCT, 3, n_in=2, n_out=3, weights=c_loc(w), biases=c_loc(b))
  steps(2) = bs_operation(BS_MULTIPLY, 1, first=3, second=3)
  graph = bs_graph(n_inputs=2, n_operations=2, operations=c_loc(steps))
  if (graph%struct_size /= c_sizeof(graph)) error stop "struct_size"
  if (bs_network_from_graph(graph, network) /= BS_OK) error stop 7
  if (bs_predict(network, 2_c_ptrdiff_t, x, y, workspace, room) /= BS_OK) error stop 8
  call expect(y(1:2, 1), [36, 144])
  call bs_network_destroy(network)

  ! The same graph as its own monitor and error.
  companion = graph
  graph%monitor = c_loc(companion)
  graph%std = c_loc(companion)
  if (bs_network_from_graph(graph, network) /= BS_OK) error stop 9
  if (bs_novelty(network, 2_c_ptrdiff_t, x, found(:, 1), workspace, room) /= BS_OK) error stop 10
  if (bs_predict_std(network, 2_c_ptrdiff_t, x, found(:, 2), workspace, room) /= BS_OK) error stop 11
  call expect([found], [36, 144, 36, 144])
  call bs_network_destroy(network)

contains

  subroutine expect(values, wanted)
    real(c_double), intent(in) :: values(:)
    integer, intent(in) :: wanted(:)
    if (.not. all(abs(values - wanted) < 1e-3)) error stop "wrong values"
  end subroutine
end program
