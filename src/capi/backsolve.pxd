# backsolve.h, declared for Cython. The header documents each name.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int8_t, int32_t


cdef extern from "backsolve.h" nogil:
    enum:
        BS_VERSION_MAJOR, BS_VERSION_MINOR, BS_VERSION_PATCH
    enum:
        BS_OK, BS_ERROR_NULL, BS_ERROR_SIZE, BS_ERROR_LIMIT, BS_ERROR_VALUE, BS_ERROR_BOUNDS, BS_ERROR_OPTIONS
        BS_ERROR_WORKSPACE, BS_ERROR_STRUCT_SIZE, BS_ERROR_MEMORY, BS_ERROR_ISA, BS_ERROR_STOPPED, BS_ERROR_OVERLAP
    enum:
        BS_MAX_WIDTH, BS_MAX_OUTPUTS, BS_MAX_DEPTH, BS_MAX_RANK, BS_MAX_CORRELATED, BS_MAX_SOLUTIONS
        BS_MAX_OPERATIONS, BS_MAX_VECTOR, BS_MAX_VALUES
    enum:
        BS_IDENTITY, BS_TANH, BS_LOGISTIC, BS_RELU, BS_LEAKY_RELU, BS_ELU, BS_SOFTPLUS, BS_SILU, BS_GELU
        BS_GELU_TANH, BS_MISH, BS_EXP, BS_EXPM1, BS_LOG, BS_LOG1P, BS_SQRT, BS_SQUARE, BS_RECIPROCAL, BS_POWER
        BS_ABS, BS_STEP, BS_SIN, BS_COS, BS_ERF, BS_ARCTAN, BS_ARCSIN, BS_ARCSINH, BS_FLOOR
    enum:
        BS_PRODUCT, BS_SCALE, BS_CONSTANT, BS_SELECT, BS_ADD, BS_MULTIPLY, BS_DIVIDE, BS_MAXIMUM, BS_MINIMUM
        BS_ARCTAN2, BS_GATE

    const char* bs_error_message(int code)
    const char* bs_version()

    ctypedef struct bs_layer:
        int n_in, n_out
        const double* weights
        const double* biases
        int activation
        double slope

    ctypedef struct bs_domain:
        const double* lower
        const double* upper
        const double* mean
        const double* covariance

    ctypedef struct bs_operation:
        int kind, width, first, second, n_in, n_out
        const double* weights
        const double* biases
        const int32_t* indices
        int activation
        double parameter

    ctypedef struct bs_graph:
        size_t struct_size
        int n_inputs, n_operations
        const bs_operation* operations
        bs_domain domain
        const bs_graph* monitor
        const bs_graph* sampler
        const bs_graph* std
        int n_relations

    const double BS_NOVELTY_EDGE, BS_RELATION_TOLERANCE

    ctypedef struct bs_network

    int bs_network_create(const bs_layer* layers, int n_layers, const bs_domain* domain, bs_network** network)
    int bs_network_from_graph(const bs_graph* graph, bs_network** network)
    void bs_network_destroy(bs_network* network)
    int bs_network_inputs(const bs_network* network)
    int bs_network_outputs(const bs_network* network)
    const char* bs_network_isa(const bs_network* network)
    size_t bs_network_workspace_size(const bs_network* network)
    int bs_predict(const bs_network* network, ptrdiff_t n_rows, const double* x, double* y,
                   void* workspace, size_t workspace_size)
    int bs_predict_std(const bs_network* network, ptrdiff_t n_rows, const double* x, double* std,
                       void* workspace, size_t workspace_size)
    int bs_novelty(const bs_network* network, ptrdiff_t n_rows, const double* x, double* novelty,
                   void* workspace, size_t workspace_size)
    int bs_jacobian(const bs_network* network, ptrdiff_t n_rows, const double* x, double* jacobian,
                    void* workspace, size_t workspace_size)

    enum:
        BS_SOLVED, BS_BEST_FIT, BS_LIMIT, BS_INVALID, BS_EXTRAPOLATED
    enum:
        BS_ANY, BS_NEAREST, BS_SPARSE, BS_PRIOR

    ctypedef struct bs_options:
        size_t struct_size
        const double* lower
        const double* upper
        const int* fixed
        const double* prior_covariance
        int prefer, noisy, covariance, n_solutions, max_iter, max_starts

    ctypedef struct bs_rows:
        const double* values
        ptrdiff_t stride

    ctypedef int (*bs_stop)(void* data) noexcept nogil

    ctypedef struct bs_batch:
        size_t struct_size
        ptrdiff_t n_rows
        bs_rows targets, targets_high, tol, sigma, lower, upper, fixed, x0, reference, prior_std
        double* x
        int8_t* status
        double* misfit
        double* p_value
        double* covariance
        int32_t* n_evals
        bs_stop stop
        void* stop_data

    ctypedef struct bs_plan

    int bs_plan_create(const bs_network* network, const bs_options* options, bs_plan** plan)
    void bs_plan_destroy(bs_plan* plan)
    size_t bs_plan_workspace_size(const bs_plan* plan)
    int bs_invert(const bs_plan* plan, const bs_batch* batch, void* workspace, size_t workspace_size)
    int bs_invert_row(const bs_plan* plan, const double* target, const double* x0, double* x, int* status,
                      void* workspace, size_t workspace_size)

    enum:
        BS_ZERO

    ctypedef struct bs_iteration:
        size_t struct_size
        ptrdiff_t n_rows
        bs_rows targets, x0
        double penalty, smoothing, step, gtol
        int max_iter
        double* x
        double* objective
        double* gradient_norm
        double* step_taken
        int32_t* n_iter
        double* objective_history
        double* gradient_norm_history
        bs_stop stop
        void* stop_data

    size_t bs_iteration_workspace_size(const bs_network* network)
    int bs_inverse_iteration(const bs_network* network, const bs_iteration* iteration,
                             void* workspace, size_t workspace_size)
