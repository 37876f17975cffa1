# The functions of backsolve.h: each checks its arguments, then calls the network's kernels.
from libc.math cimport NAN
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int8_t
from libc.stdlib cimport free
from libc.string cimport memset

cimport capi.backsolve as c
from core cimport Kernels, Network, PlanHeader, allow_bytes, load_kernels

include "arguments.pyx"
include "../network/pack.pyx"


cdef extern from *:
    const char* BS_VERSION_STRING


cdef public const char* bs_version() noexcept nogil:
    return BS_VERSION_STRING


cdef public const char* bs_error_message(int code) noexcept nogil:
    if code == c.BS_OK:
        return "no error"
    if code == c.BS_ERROR_NULL:
        return "a required pointer is NULL"
    if code == c.BS_ERROR_SIZE:
        return "a size, count, stride or operand is out of range, or a layer does not match the one before it"
    if code == c.BS_ERROR_LIMIT:
        return "the problem is past one of the BS_MAX limits"
    if code == c.BS_ERROR_VALUE:
        return "a weight is not finite, a covariance is not symmetric and definite, or an option is out of range"
    if code == c.BS_ERROR_BOUNDS:
        return "bounds are missing, crossed or NaN"
    if code == c.BS_ERROR_OPTIONS:
        return "the options do not combine, or the batch's arrays are not those that the plan was made for"
    if code == c.BS_ERROR_WORKSPACE:
        return "the workspace is too small"
    if code == c.BS_ERROR_STRUCT_SIZE:
        return "struct_size is not set, or a field is set that this version of the library does not have"
    if code == c.BS_ERROR_MEMORY:
        return "out of memory"
    if code == c.BS_ERROR_ISA:
        return "BACKSOLVE_ISA must be baseline, avx2 or avx512, and one that this CPU can run"
    if code == c.BS_ERROR_STOPPED:
        return "stopped by the callback"
    if code == c.BS_ERROR_OVERLAP:
        return "an input overlaps the results, and not row for row as x0, reference and fixed may"
    return "unknown error code"


cdef public int bs_network_create(
    const c.bs_layer* layers, int n_layers, const c.bs_domain* domain, c.bs_network** network
) noexcept nogil:
    if network:
        network[0] = NULL
    if layers == NULL or network == NULL:
        return c.BS_ERROR_NULL
    cdef c.bs_operation operations[c.BS_MAX_DEPTH]
    cdef c.bs_graph graph
    cdef int error = read_layers(layers, n_layers, operations)
    if error:
        return error
    memset(&graph, 0, sizeof(graph))
    graph.struct_size, graph.n_inputs, graph.n_operations = sizeof(graph), layers[0].n_in, n_layers
    graph.operations = operations
    if domain:
        graph.domain = domain[0]
    return bs_network_from_graph(&graph, network)


cdef int make_network(const c.bs_graph* graph, int most_inputs, c.bs_graph* given, Network** net) noexcept nogil:
    """Of the graph's own operations and domain. Leaves a copy of the struct in given."""
    cdef Kernels kernels
    cdef int error = (read_graph(graph, given) or load_kernels(&kernels, NULL)
                      or check_graph(&kernels, given, most_inputs))
    if error:
        return error
    net[0] = pack_network(given, &kernels)
    return c.BS_OK if net[0] else c.BS_ERROR_MEMORY


cdef inline int make_companion(const c.bs_graph* graph, Network** net) noexcept nogil:
    cdef c.bs_graph unread
    return make_network(graph, c.BS_MAX_VECTOR, &unread, net) if graph else c.BS_OK


cdef public int bs_network_from_graph(const c.bs_graph* graph, c.bs_network** network) noexcept nogil:
    if network == NULL:
        return c.BS_ERROR_NULL
    network[0] = NULL
    cdef c.bs_graph given
    cdef Network* net
    cdef int error = make_network(graph, c.BS_MAX_WIDTH, &given, &net)
    if error:
        return error
    net.n_relations = given.n_relations
    error = (make_companion(given.monitor, &net.monitor) or make_companion(given.sampler, &net.sampler)
             or make_companion(given.std, &net.std) or check_companions(net))
    if error:
        bs_network_destroy(<c.bs_network*>net)
    else:
        network[0] = <c.bs_network*>net
    return error


cdef public void bs_network_destroy(c.bs_network* network) noexcept nogil:
    cdef Network* net = <Network*>network
    if net:
        free(net.monitor)
        free(net.sampler)
        free(net.std)
    free(net)


cdef public int bs_network_inputs(const c.bs_network* network) noexcept nogil:
    return (<const Network*>network).p if network else 0


cdef public int bs_network_outputs(const c.bs_network* network) noexcept nogil:
    return (<const Network*>network).m if network else 0


cdef public const char* bs_network_isa(const c.bs_network* network) noexcept nogil:
    return (<const Network*>network).kernels.isa if network else NULL


cdef inline size_t workspace_of(const Network* net) noexcept nogil:
    return net.kernels.network_workspace_size(net) if net else 0


cdef public size_t bs_network_workspace_size(const c.bs_network* network) noexcept nogil:
    cdef const Network* net = <const Network*>network
    return max(workspace_of(net), workspace_of(net.monitor), workspace_of(net.std)) if net else 0


cdef int evaluate(
    const Network* net, const Network* graph, const double* x, Result y, void* workspace, size_t workspace_size
) noexcept nogil:
    """The first outputs of one of a network's graphs; NaN if that is NULL."""
    cdef ptrdiff_t i
    cdef int error = (check_evaluation(net, x, y)
                      or check_workspace(workspace, workspace_size, bs_network_workspace_size(<c.bs_network*>net)))
    if error:
        return error
    if graph:
        net.kernels.predict(graph, y.n_rows, x, y.width, <double*>y.values, workspace)
        allow_bytes(workspace, workspace_size)
    for i in range(0 if graph else y.n_rows * y.width):
        (<double*>y.values)[i] = NAN
    return c.BS_OK


cdef public int bs_predict(
    const c.bs_network* network, ptrdiff_t n_rows, const double* x, double* y, void* workspace, size_t workspace_size
) noexcept nogil:
    cdef const Network* net = <const Network*>network
    return evaluate(net, net, x, Result(y, n_rows, net.m), workspace, workspace_size) if net else c.BS_ERROR_NULL


cdef public int bs_predict_std(
    const c.bs_network* network, ptrdiff_t n_rows, const double* x, double* std, void* workspace, size_t workspace_size
) noexcept nogil:
    cdef const Network* net = <const Network*>network
    return evaluate(net, net.std, x, Result(std, n_rows, net.m), workspace, workspace_size) if net else c.BS_ERROR_NULL


cdef public int bs_novelty(
    const c.bs_network* network, ptrdiff_t n_rows, const double* x, double* novelty,
    void* workspace, size_t workspace_size,
) noexcept nogil:
    cdef const Network* net = <const Network*>network
    if net == NULL:
        return c.BS_ERROR_NULL
    return evaluate(net, net.monitor, x, Result(novelty, n_rows, 1), workspace, workspace_size)


cdef public int bs_jacobian(
    const c.bs_network* network, ptrdiff_t n_rows, const double* x, double* jacobian,
    void* workspace, size_t workspace_size,
) noexcept nogil:
    cdef const Network* net = <const Network*>network
    if net == NULL:
        return c.BS_ERROR_NULL
    cdef int error = (check_evaluation(net, x, Result(jacobian, n_rows, <ptrdiff_t>net.m * net.p))
                      or check_workspace(workspace, workspace_size, bs_network_workspace_size(network)))
    if not error:
        net.kernels.jacobian(net, n_rows, x, jacobian, workspace)
        allow_bytes(workspace, workspace_size)
    return error


cdef public int bs_plan_create(
    const c.bs_network* network, const c.bs_options* options, c.bs_plan** plan
) noexcept nogil:
    cdef const Network* net = <const Network*>network
    if plan:
        plan[0] = NULL
    if net == NULL or plan == NULL:
        return c.BS_ERROR_NULL
    cdef c.bs_options chosen
    memset(&chosen, 0, sizeof(chosen))
    cdef int error = read_options(options, &chosen) if options else c.BS_OK
    if chosen.lower == NULL:
        chosen.lower = net.lower
    if chosen.upper == NULL:
        chosen.upper = net.upper
    return error or check_options(net, &chosen) or net.kernels.create_plan(net, &chosen, <void**>plan)


cdef public void bs_plan_destroy(c.bs_plan* plan) noexcept nogil:
    if plan:
        (<PlanHeader*>plan).net.kernels.destroy_plan(plan)


cdef public size_t bs_plan_workspace_size(const c.bs_plan* plan) noexcept nogil:
    return (<const PlanHeader*>plan).workspace_size if plan else 0


cdef public int bs_invert(
    const c.bs_plan* plan, const c.bs_batch* batch, void* workspace, size_t workspace_size
) noexcept nogil:
    cdef const PlanHeader* header = <const PlanHeader*>plan
    if header == NULL:
        return c.BS_ERROR_NULL
    cdef c.bs_batch rows
    cdef int error = (read_batch(batch, &rows) or check_batch(header, &rows)
                      or check_workspace(workspace, workspace_size, header.workspace_size))
    if not error and rows.n_rows:
        error = header.net.kernels.invert(plan, &rows, workspace)
        allow_bytes(workspace, workspace_size)
    return error


cdef public int bs_invert_row(
    const c.bs_plan* plan, const double* target, const double* x0, double* x, int* status,
    void* workspace, size_t workspace_size,
) noexcept nogil:
    cdef bint several = plan != NULL and (<const PlanHeader*>plan).options.n_solutions > 1
    cdef int8_t verdict = c.BS_INVALID
    cdef c.bs_batch batch
    memset(&batch, 0, sizeof(batch))
    batch.struct_size, batch.n_rows = sizeof(batch), 1
    batch.targets.values, batch.x0.values, batch.x, batch.status = target, x0, x, &verdict
    cdef int error = c.BS_ERROR_OPTIONS if several else bs_invert(plan, &batch, workspace, workspace_size)
    if status:
        status[0] = verdict
    return error


cdef public size_t bs_iteration_workspace_size(const c.bs_network* network) noexcept nogil:
    cdef const Network* net = <const Network*>network
    return net.kernels.iteration_workspace_size(net) if net else 0


cdef public int bs_inverse_iteration(
    const c.bs_network* network, const c.bs_iteration* iteration, void* workspace, size_t workspace_size
) noexcept nogil:
    cdef const Network* net = <const Network*>network
    if net == NULL:
        return c.BS_ERROR_NULL
    cdef c.bs_iteration job
    cdef int error = (read_iteration(iteration, &job) or complete_iteration(net, &job)
                      or check_workspace(workspace, workspace_size, bs_iteration_workspace_size(network)))
    if not error and job.n_rows:
        error = net.kernels.inverse_iteration(net, &job, workspace)
        allow_bytes(workspace, workspace_size)
    return error
