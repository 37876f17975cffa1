/* backsolve: evaluate small dense neural networks and solve them backwards.
 *
 * A network has p inputs and m outputs. Arrays are row-major doubles in the user's units, and need no alignment
 * beyond their type's. An array that is written may overlap no other, except where this file says so.
 *
 * Networks and plans are immutable: any number of threads may share them, each with its own workspace.
 * A workspace is any memory of the size that is asked for. It carries nothing from one call to the next.
 *
 * Only making a network or a plan allocates. Nothing prints, exits or changes the floating-point mode.
 * NaN and infinity are data here, so floating-point traps must be off, as they are when a program starts.
 */
#ifndef BACKSOLVE_H
#define BACKSOLVE_H

#include <stddef.h>
#include <stdint.h>

#define BS_VERSION_MAJOR 0
#define BS_VERSION_MINOR 1
#define BS_VERSION_PATCH 0

#if defined(__GNUC__)
#define BS_API __attribute__((visibility("default")))
#else
#define BS_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors. An argument that is refused leaves the result arrays as they were. ---- */

enum {
    BS_OK = 0,
    BS_ERROR_NULL = 1,        /* a required pointer is NULL */
    BS_ERROR_SIZE = 2,        /* a size, count, stride or operand is out of range */
    BS_ERROR_LIMIT = 3,       /* the problem is past one of the limits below */
    BS_ERROR_VALUE = 4,       /* a weight is not finite, a covariance is not one, or an option is out of range */
    BS_ERROR_BOUNDS = 5,      /* bounds are missing, crossed or NaN */
    BS_ERROR_OPTIONS = 6,     /* options exclude each other, or the batch's arrays are not those of the plan */
    BS_ERROR_WORKSPACE = 7,   /* the workspace is too small */
    BS_ERROR_STRUCT_SIZE = 8, /* struct_size is not set, or a field is set that this library is too old to know */
    BS_ERROR_MEMORY = 9,
    BS_ERROR_ISA = 10,        /* BACKSOLVE_ISA names kernels that are unknown or that this CPU cannot run */
    BS_ERROR_STOPPED = 11,    /* the stop callback ended the call; the results are unspecified */
    BS_ERROR_OVERLAP = 12     /* writing the results would change an input before it is read */
};

enum {
    BS_MAX_WIDTH = 4096, /* inputs, and units in a hidden layer */
    BS_MAX_OUTPUTS = 65536,
    BS_MAX_DEPTH = 32,
    BS_MAX_OPERATIONS = 4096,  /* of a graph */
    BS_MAX_VECTOR = 65536,     /* values that one operation gives */
    BS_MAX_VALUES = 2097152,   /* that all of them give */
    BS_MAX_RANK = 256,         /* min(p, m), to invert; and a monitor's outputs */
    BS_MAX_CORRELATED = 1024,  /* inputs whose covariance is used in full */
    BS_MAX_SOLUTIONS = 1024
};

/* Strings from this library are constants, never to be freed. */
BS_API const char *bs_error_message(int code);
/* Of the library that is running, as "MAJOR.MINOR.PATCH". */
BS_API const char *bs_version(void);

/* ---- Networks ---- */

enum {
    BS_IDENTITY = 0,
    BS_TANH = 1,
    BS_LOGISTIC = 2,
    BS_RELU = 3,
    BS_LEAKY_RELU = 4,
    BS_ELU = 5,
    BS_SOFTPLUS = 6,
    BS_SILU = 7,
    BS_GELU = 8,
    /* The rest are for graphs only. Outside its domain each gives NaN or infinity, as in math.h. */
    BS_GELU_TANH = 9,
    BS_MISH = 10,
    BS_EXP = 11,
    BS_EXPM1 = 12,
    BS_LOG = 13,
    BS_LOG1P = 14,
    BS_SQRT = 15,
    BS_SQUARE = 16,
    BS_RECIPROCAL = 17,
    BS_POWER = 18,
    BS_ABS = 19,
    BS_STEP = 20, /* 1 above 0, else 0 */
    BS_SIN = 21,
    BS_COS = 22,
    BS_ERF = 23,
    BS_ARCTAN = 24,
    BS_ARCSIN = 25,
    BS_ARCSINH = 26,
    BS_FLOOR = 27
};

/* activation(weights x + biases) */
typedef struct {
    int n_in, n_out;
    const double *weights; /* (n_out, n_in) */
    const double *biases;  /* (n_out) */
    int activation;
    double slope;          /* of BS_LEAKY_RELU below 0 */
} bs_layer;

/* Where a network can be trusted. Either pair may be NULL. */
typedef struct {
    const double *lower, *upper;     /* (p) the training range */
    const double *mean, *covariance; /* (p) and (p, p) with both triangles, of the training inputs */
} bs_domain;

/* A graph numbers its values: the inputs from 0, then those of each operation in turn. The last operation's values are
 * the outputs. An operation finds z from earlier values, by its kind, and gives activation(z). An operand is a run of
 * values that lies within the inputs or within one operation's. */
enum {
    BS_PRODUCT = 0,  /* z = weights first + biases, for each of width / n_out consecutive runs of n_in values */
    BS_SCALE = 1,    /* z[i] = weights[i] first[i] + biases[i] */
    BS_CONSTANT = 2, /* z[i] = biases[i] */
    BS_SELECT = 3,   /* z[i] = the value whose number is indices[i] */
    BS_ADD = 4,      /* z[i] = first[i] + second[i], and likewise the next five */
    BS_MULTIPLY = 5,
    BS_DIVIDE = 6,
    BS_MAXIMUM = 7,
    BS_MINIMUM = 8,
    BS_ARCTAN2 = 9,
    BS_GATE = 10     /* z[i] = second[i] where first[i] > 0, and 0 where first[i] <= 0 */
};

/* What a kind does not read is ignored. */
typedef struct {
    int kind;
    int width;              /* the values that it gives */
    int first, second;      /* the number of each operand's first value */
    int n_in, n_out;
    const double *weights;  /* (n_out, n_in) for a product, else (width) */
    const double *biases;   /* (n_out) for a product, else (width) */
    const int32_t *indices; /* (width) */
    int activation;
    double parameter;       /* the slope of BS_LEAKY_RELU below 0, or the exponent of BS_POWER */
} bs_operation;

/* An answer is inside the domain if no limit is above the edge, and no relation further from 0 than the tolerance. */
#define BS_NOVELTY_EDGE 1.4
#define BS_RELATION_TOLERANCE 1e-5

/* Set up like bs_options, below. Three further graphs say what the network does not know. Each may be NULL, and only
 * its operations are read. */
typedef struct bs_graph {
    size_t struct_size;
    int n_inputs, n_operations;
    const bs_operation *operations;
    bs_domain domain;
    const struct bs_graph *monitor; /* from the inputs to limits, the first being the novelty, and then relations */
    const struct bs_graph *sampler; /* from p normal numbers, and then any uniform ones, to inputs in the domain */
    const struct bs_graph *std;     /* from the inputs to the error that each output is expected to have */
    int n_relations;
} bs_graph;

typedef struct bs_network bs_network;

/* Copies everything that it is given. domain may be NULL. After an error, *network is NULL. */
BS_API int bs_network_create(const bs_layer *layers, int n_layers, const bs_domain *domain, bs_network **network);
/* The same for a network that is no plain chain of layers. */
BS_API int bs_network_from_graph(const bs_graph *graph, bs_network **network);
/* Given NULL, the functions that destroy do nothing, and those that describe return 0 or NULL. */
BS_API void bs_network_destroy(bs_network *network);
BS_API int bs_network_inputs(const bs_network *network);
BS_API int bs_network_outputs(const bs_network *network);
/* The instruction set in use: "baseline", "avx2" or "avx512". */
BS_API const char *bs_network_isa(const bs_network *network);

/* In bytes, for the next four functions, whatever the number of rows. */
BS_API size_t bs_network_workspace_size(const bs_network *network);
/* x is (n_rows, p), y is (n_rows, m) and jacobian is (n_rows, m, p). */
BS_API int bs_predict(const bs_network *network, ptrdiff_t n_rows, const double *x, double *y,
                      void *workspace, size_t workspace_size);
BS_API int bs_jacobian(const bs_network *network, ptrdiff_t n_rows, const double *x, double *jacobian,
                       void *workspace, size_t workspace_size);
/* std is (n_rows, m) and novelty (n_rows). They are NaN if the network has no such graph. */
BS_API int bs_predict_std(const bs_network *network, ptrdiff_t n_rows, const double *x, double *std,
                          void *workspace, size_t workspace_size);
BS_API int bs_novelty(const bs_network *network, ptrdiff_t n_rows, const double *x, double *novelty,
                      void *workspace, size_t workspace_size);

/* ---- Inversion: prepare a plan once, then solve batches with it ---- */

enum {
    BS_SOLVED = 0,   /* the target is met, inside the domain if there is a monitor */
    BS_BEST_FIT = 1, /* converged to the least misfit found, but not met */
    BS_LIMIT = 2,    /* out of steps; x is the best point seen */
    BS_INVALID = 3,  /* nothing to solve, or an unused place; x is NaN */
    BS_EXTRAPOLATED = 4 /* the target is met, but only outside the domain */
};

/* Which of the inputs that meet a target is wanted. All but BS_ANY need bs_batch.reference. */
enum {
    BS_ANY = 0,
    BS_NEAREST = 1, /* the nearest to the reference */
    BS_SPARSE = 2,  /* the one that differs from the reference in the fewest inputs */
    BS_PRIOR = 3    /* the posterior's mode, under a Gaussian prior whose mean is the reference; needs noisy */
};

/* Set struct_size and what you need, and leave the rest 0 or NULL, which are the defaults:
 *
 *     bs_options options = {.struct_size = sizeof options, .noisy = 1};
 *
 * Later versions add fields at the end only. A program runs with a newer library than its header's,
 * and with an older one if it leaves the fields that are new to that library at 0. */
typedef struct {
    size_t struct_size;
    const double *lower, *upper;    /* (p) may be infinite or equal; default: the network's */
    const int *fixed;               /* (p) nonzero for each input that bs_batch.fixed gives */
    const double *prior_covariance; /* (p, p) with both triangles; for BS_PRIOR, in place of bs_batch.prior_std */
    int prefer;                     /* BS_ANY, BS_NEAREST, BS_SPARSE or BS_PRIOR */
    int noisy;                      /* batches give sigma, and chi-square decides BS_SOLVED */
    int covariance;                 /* batches may ask for it; needs noisy; not with BS_SPARSE */
    int n_solutions;                /* k, the places for each row's answers; default 1 */
    int max_iter;                   /* steps from one start; default 500 */
    int max_starts;                 /* starts for one row; by default it stops when more seem pointless */
} bs_options;

/* Row r is at values + r * stride. The stride is at least the row's width; or 0, so that one row serves all. */
typedef struct {
    const double *values;
    ptrdiff_t stride;
} bs_rows;

/* Called many times a second during a long call, on the calling thread. Nonzero ends the call. */
typedef int (*bs_stop)(void *data);

/* Set up like bs_options. Only targets and x are always needed.
 * To update in place, as in a time loop, x0, reference and fixed may be x itself, with a stride of k * p. */
typedef struct {
    size_t struct_size;
    ptrdiff_t n_rows;

    bs_rows targets;      /* (m) NaN means any value */
    bs_rows targets_high; /* (m) makes each target a range, from targets to this */
    bs_rows tol;          /* (m) NaN takes the default, 1e-6 of the output's spread; not with noisy */
    bs_rows sigma;        /* (m) with noisy */
    bs_rows lower, upper; /* (p) in place of the plan's */
    bs_rows fixed;        /* (p) read only where bs_options.fixed is nonzero */
    bs_rows x0;           /* (p) the first start; the solver chooses where it is NaN */
    bs_rows reference;    /* (p) */
    bs_rows prior_std;    /* (p) infinite where there is no prior */

    double *x;            /* (n_rows, k, p) */
    int8_t *status;       /* (n_rows, k) */
    double *misfit;       /* (n_rows, k) */
    double *p_value;      /* (n_rows, k) NaN unless noisy */
    double *covariance;   /* (n_rows, k, p, p) */
    int32_t *n_evals;     /* (n_rows) */

    bs_stop stop;
    void *stop_data;
} bs_batch;

typedef struct bs_plan bs_plan;

/* Takes milliseconds. The network must outlive the plan; the options need not, and may be NULL.
 * After an error, *plan is NULL. */
BS_API int bs_plan_create(const bs_network *network, const bs_options *options, bs_plan **plan);
BS_API void bs_plan_destroy(bs_plan *plan);
/* In bytes, whatever the number of rows. */
BS_API size_t bs_plan_workspace_size(const bs_plan *plan);
/* A row that cannot be solved is no error: see its status. */
BS_API int bs_invert(const bs_plan *plan, const bs_batch *batch, void *workspace, size_t workspace_size);
/* A batch of one row, for a plan that needs nothing but targets and has one place.
 * x0 may be NULL, or x itself. status may be NULL; after an error it is BS_INVALID. */
BS_API int bs_invert_row(const bs_plan *plan, const double *target, const double *x0, double *x, int *status,
                         void *workspace, size_t workspace_size);

/* ---- The inverse iteration of Huang et al. (2015) ----
 * Gradient descent, without bounds, on  |y - target|^2 / 2 + penalty * sum of the smoothed |x_i|^(1/2). */

/* Where 0 takes the default, this asks for a true zero. */
enum { BS_ZERO = -1 };

/* Set up like bs_options. Only targets, x0 and x are always needed. x0 may be x itself, with a stride of p. */
typedef struct {
    size_t struct_size;
    ptrdiff_t n_rows;
    bs_rows targets; /* (m) NaN means any value */
    bs_rows x0;      /* (p) */
    double penalty;
    double smoothing; /* default 0.1; BS_ZERO is the unsmoothed penalty, which needs a step */
    double step;      /* by default, one that never raises the objective */
    double gtol;      /* a row ends when its gradient's norm is at most this; default 1e-10; may be BS_ZERO */
    int max_iter;     /* default 7000; may be BS_ZERO; must be set to have a history */

    double *x;                     /* (n_rows, p) */
    double *objective;             /* (n_rows) */
    double *gradient_norm;         /* (n_rows) */
    double *step_taken;            /* (n_rows) */
    int32_t *n_iter;               /* (n_rows) */
    double *objective_history;     /* (n_rows, max_iter + 1); a row's last value fills the rest */
    double *gradient_norm_history; /* the same */

    bs_stop stop;
    void *stop_data;
} bs_iteration;

BS_API size_t bs_iteration_workspace_size(const bs_network *network);
BS_API int bs_inverse_iteration(const bs_network *network, const bs_iteration *iteration,
                                void *workspace, size_t workspace_size);

#ifdef __cplusplus
}
#endif
#endif
