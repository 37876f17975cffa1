/* Every bad argument gives its error code. */
#define _POSIX_C_SOURCE 200112L
#include "harness.h"

#define REFUSED(code, call) EXPECT((call) == BS_ERROR_##code)

static Answers answers;
static double x[N * P], y[N * M * P];

static void null_pointers(void) {
    bs_plan *plan = plan_for(options_for(PLAIN)), *no_plan = plan;
    bs_network *none = network;
    bs_layer layer = {1, 1, x, x, BS_TANH, 0};
    bs_batch batch = batch_for(PLAIN, &answers);
    bs_iteration iteration = iteration_into(x);
    int status = BS_SOLVED;

    REFUSED(NULL, bs_network_create(NULL, 1, NULL, &none));
    EXPECT(none == NULL);
    REFUSED(NULL, bs_network_create(&layer, 1, NULL, NULL));
    REFUSED(NULL, bs_network_create(&(bs_layer){1, 1, NULL, x, BS_TANH, 0}, 1, NULL, &none));
    REFUSED(NULL, bs_network_create(&(bs_layer){1, 1, x, NULL, BS_TANH, 0}, 1, NULL, &none));
    REFUSED(NULL, bs_network_create(&layer, 1, &(bs_domain){.lower = x}, &none));
    REFUSED(NULL, bs_network_create(&layer, 1, &(bs_domain){.mean = x}, &none));
    for (int i = 0; i < 4; i++) {
        REFUSED(NULL, bs_predict(i ? network : NULL, 1, i == 1 ? NULL : x, i == 2 ? NULL : y,
                                 i == 3 ? NULL : workspace, WORKSPACE));
        REFUSED(NULL, bs_jacobian(i ? network : NULL, 1, i == 1 ? NULL : x, i == 2 ? NULL : y,
                                  i == 3 ? NULL : workspace, WORKSPACE));
        REFUSED(NULL, bs_invert_row(i ? plan : NULL, i == 1 ? NULL : *targets, NULL, i == 2 ? NULL : x, &status,
                                    i == 3 ? NULL : workspace, WORKSPACE));
        EXPECT(status == BS_INVALID);
    }
    REFUSED(NULL, bs_plan_create(NULL, NULL, &no_plan));
    EXPECT(no_plan == NULL);
    REFUSED(NULL, bs_plan_create(network, NULL, NULL));
    for (int i = 0; i < 3; i++) {
        REFUSED(NULL, bs_invert(i ? plan : NULL, i == 1 ? NULL : &batch, i == 2 ? NULL : workspace, WORKSPACE));
        REFUSED(NULL, bs_inverse_iteration(i ? network : NULL, i == 1 ? NULL : &iteration,
                                           i == 2 ? NULL : workspace, WORKSPACE));
    }

    EXPECT(!bs_network_inputs(NULL) && !bs_network_outputs(NULL) && !bs_network_isa(NULL));
    EXPECT(!bs_network_workspace_size(NULL) && !bs_plan_workspace_size(NULL) && !bs_iteration_workspace_size(NULL));
    bs_network_destroy(NULL);
    bs_plan_destroy(NULL);
    bs_plan_destroy(plan);
}

static int create(bs_layer layer, bs_domain domain) {
    bs_network *made;
    int error = bs_network_create(&layer, 1, &domain, &made);
    bs_network_destroy(made);
    return error;
}

static void networks(void) {
    const double ones[4] = {1, 1, 1, 1}, bad[4] = {1, NAN}, triangle[4] = {1, 0, .5, 1}, endless[2] = {INFINITY, 1};
    const bs_layer layer = {2, 1, ones, ones, BS_TANH, 0}, unmatched[2] = {layer, layer};
    const bs_domain unknown = {0};
    bs_network *made;
    bs_plan *plan;
    OK(create(layer, unknown));
    REFUSED(SIZE, bs_network_create(&layer, 0, NULL, &made));
    REFUSED(SIZE, bs_network_create(&layer, -1, NULL, &made));
    REFUSED(SIZE, bs_network_create(unmatched, 2, NULL, &made));
    REFUSED(LIMIT, bs_network_create(&layer, BS_MAX_DEPTH + 1, NULL, &made));
    REFUSED(SIZE, create((bs_layer){0, 1, ones, ones, BS_TANH, 0}, unknown));
    REFUSED(SIZE, create((bs_layer){1, -1, ones, ones, BS_TANH, 0}, unknown));
    REFUSED(LIMIT, create((bs_layer){BS_MAX_WIDTH + 1, 1, ones, ones, BS_TANH, 0}, unknown));
    REFUSED(LIMIT, create((bs_layer){1, BS_MAX_OUTPUTS + 1, ones, ones, BS_TANH, 0}, unknown));
    REFUSED(VALUE, create((bs_layer){2, 1, bad, ones, BS_TANH, 0}, unknown));
    REFUSED(VALUE, create((bs_layer){1, 2, ones, bad, BS_TANH, 0}, unknown));
    REFUSED(VALUE, create((bs_layer){2, 1, ones, ones, BS_GELU + 1, 0}, unknown));
    REFUSED(VALUE, create((bs_layer){2, 1, ones, ones, BS_LEAKY_RELU, NAN}, unknown));
    REFUSED(BOUNDS, create(layer, (bs_domain){.lower = ones, .upper = triangle}));
    REFUSED(BOUNDS, create(layer, (bs_domain){.lower = bad, .upper = ones}));
    REFUSED(BOUNDS, create(layer, (bs_domain){.lower = endless, .upper = endless}));
    REFUSED(VALUE, create(layer, (bs_domain){.mean = bad, .covariance = ones}));
    REFUSED(VALUE, create(layer, (bs_domain){.mean = ones, .covariance = bad}));
    REFUSED(VALUE, create(layer, (bs_domain){.mean = ones, .covariance = triangle}));

    OK(bs_network_create(&layer, 1, NULL, &made));
    REFUSED(BOUNDS, bs_plan_create(made, NULL, &plan));
    bs_network_destroy(made);

    EXPECT(setenv("BACKSOLVE_ISA", "mmx", 1) == 0);
    REFUSED(ISA, create(layer, unknown));
}

static int prepare(bs_options options) {
    bs_plan *plan;
    options.struct_size = sizeof options;
    int error = bs_plan_create(network, &options, &plan);
    EXPECT((plan == NULL) == (error != BS_OK));
    bs_plan_destroy(plan);
    return error;
}

static void plans(void) {
    const double high[P] = {99}, zeros[P * P] = {0};
    double triangle[P * P] = {0, .5};
    for (int i = 0; i < P; i++) triangle[i * P + i] = 1;
    REFUSED(SIZE, prepare((bs_options){.n_solutions = -1}));
    REFUSED(SIZE, prepare((bs_options){.max_iter = -1}));
    REFUSED(SIZE, prepare((bs_options){.max_starts = -1}));
    REFUSED(LIMIT, prepare((bs_options){.n_solutions = BS_MAX_SOLUTIONS + 1}));
    REFUSED(VALUE, prepare((bs_options){.prefer = BS_PRIOR + 1}));
    REFUSED(BOUNDS, prepare((bs_options){.lower = high}));
    REFUSED(OPTIONS, prepare((bs_options){.covariance = 1}));
    REFUSED(OPTIONS, prepare((bs_options){.prefer = BS_SPARSE, .noisy = 1, .covariance = 1}));
    REFUSED(OPTIONS, prepare((bs_options){.prefer = BS_PRIOR}));
    REFUSED(OPTIONS, prepare((bs_options){.noisy = 1, .prior_covariance = zeros}));
    REFUSED(VALUE, prepare((bs_options){.prefer = BS_PRIOR, .noisy = 1, .prior_covariance = zeros}));
    REFUSED(VALUE, prepare((bs_options){.prefer = BS_PRIOR, .noisy = 1, .prior_covariance = triangle}));
}

static void evaluations(void) {
    size_t size = bs_network_workspace_size(network);
    OK(bs_predict(network, 0, NULL, NULL, workspace, size));
    REFUSED(SIZE, bs_predict(network, -1, x, y, workspace, size));
    REFUSED(SIZE, bs_jacobian(network, PTRDIFF_MAX, x, y, workspace, size));
    REFUSED(WORKSPACE, bs_predict(network, 1, x, y, workspace, size - 1));
    REFUSED(WORKSPACE, bs_jacobian(network, 1, x, y, workspace, size - 1));
    REFUSED(OVERLAP, bs_jacobian(network, 2, y, y, workspace, size));
    REFUSED(OVERLAP, bs_predict(network, 2, y, y + 2 * P - 1, workspace, size));
    REFUSED(OVERLAP, bs_predict(network, 2, y + 2 * M - 1, y, workspace, size));
    OK(bs_predict(network, 2, y, y + 2 * P, workspace, size));
    OK(bs_predict(network, 2, y + 2 * M, y, workspace, size));
}

/* A good batch of a kind, after one change, is refused and nothing is written. */
#define BATCH_REFUSED(code, kind, change)                                                \
    do {                                                                                 \
        static const Answers untouched;                                                  \
        bs_batch batch = batch_for(kind, &answers);                                      \
        size_t size = bs_plan_workspace_size(planned[kind]);                             \
        change;                                                                          \
        EXPECT(bs_invert(planned[kind], &batch, workspace, size) == BS_ERROR_##code);    \
        EXPECT(SAME(answers, untouched));                                                \
    } while (0)

static void batches(void) {
    bs_plan *planned[N_KINDS];
    for (int kind = 0; kind < N_KINDS; kind++) planned[kind] = plan_for(options_for(kind));
    OK(bs_invert(planned[PLAIN], &(bs_batch){.struct_size = sizeof(bs_batch)}, workspace, WORKSPACE));
    BATCH_REFUSED(NULL, PLAIN, batch.targets.values = NULL);
    BATCH_REFUSED(NULL, PLAIN, batch.x = NULL);
    BATCH_REFUSED(STRUCT_SIZE, PLAIN, batch.struct_size = 0);
    BATCH_REFUSED(WORKSPACE, PLAIN, size--);
    BATCH_REFUSED(SIZE, PLAIN, batch.n_rows = -1);
    BATCH_REFUSED(SIZE, PLAIN, batch.n_rows = PTRDIFF_MAX);
    BATCH_REFUSED(SIZE, PLAIN, batch.targets.stride = M - 1);
    BATCH_REFUSED(SIZE, PLAIN, batch.targets.stride = -M);
    BATCH_REFUSED(SIZE, PLAIN, batch.targets.stride = PTRDIFF_MAX);
    BATCH_REFUSED(SIZE, FIXED, batch.fixed.stride = 1);
    BATCH_REFUSED(OPTIONS, PLAIN, batch.sigma.values = y);
    BATCH_REFUSED(OPTIONS, PLAIN, batch.fixed.values = y);
    BATCH_REFUSED(OPTIONS, PLAIN, batch.reference.values = y);
    BATCH_REFUSED(OPTIONS, PLAIN, batch.covariance = answers.covariance);
    BATCH_REFUSED(OPTIONS, NOISY, batch.sigma.values = NULL);
    BATCH_REFUSED(OPTIONS, NOISY, batch.tol.values = y);
    BATCH_REFUSED(OPTIONS, FIXED, batch.fixed.values = NULL);
    BATCH_REFUSED(OPTIONS, SPARSE, batch.reference.values = NULL);
    BATCH_REFUSED(OPTIONS, PRIOR, batch.prior_std.values = NULL);
    BATCH_REFUSED(OPTIONS, FULL_PRIOR, batch.prior_std.values = y);
    BATCH_REFUSED(OVERLAP, PLAIN, batch.x0.values = batch.x);
    BATCH_REFUSED(OVERLAP, PLAIN, (batch.x0 = (bs_rows){batch.x + P, P}));
    BATCH_REFUSED(OVERLAP, PLAIN, (batch.x0 = (bs_rows){batch.x, P}, batch.x += P));
    BATCH_REFUSED(OVERLAP, PLAIN, (batch.targets = (bs_rows){batch.x, P}));
    BATCH_REFUSED(OVERLAP, SEVERAL, (batch.x0 = (bs_rows){batch.x, P}));
    REFUSED(OPTIONS, bs_invert_row(planned[SEVERAL], *targets, NULL, x, NULL, workspace, WORKSPACE));
    REFUSED(OPTIONS, bs_invert_row(planned[NOISY], *targets, NULL, x, NULL, workspace, WORKSPACE));

    bs_batch straddling = batch_for(PLAIN, &answers); /* x lies between two rows of x0, and touches neither */
    straddling.n_rows = 2;
    straddling.x0 = (bs_rows){y, 3 * P};
    straddling.x = y + P;
    OK(bs_invert(planned[PLAIN], &straddling, workspace, WORKSPACE));
    for (int kind = 0; kind < N_KINDS; kind++) bs_plan_destroy(planned[kind]);
}

#define ITERATION_REFUSED(code, change)                                                  \
    do {                                                                                 \
        bs_iteration job = iteration_into(x);                                            \
        size_t size = bs_iteration_workspace_size(network);                              \
        change;                                                                          \
        EXPECT(bs_inverse_iteration(network, &job, workspace, size) == BS_ERROR_##code); \
    } while (0)

static void iterations(void) {
    OK(bs_inverse_iteration(network, &(bs_iteration){.struct_size = sizeof(bs_iteration)}, workspace, WORKSPACE));
    ITERATION_REFUSED(NULL, job.targets.values = NULL);
    ITERATION_REFUSED(NULL, job.x0.values = NULL);
    ITERATION_REFUSED(NULL, job.x = NULL);
    ITERATION_REFUSED(STRUCT_SIZE, job.struct_size = 0);
    ITERATION_REFUSED(WORKSPACE, size--);
    ITERATION_REFUSED(SIZE, job.n_rows = -1);
    ITERATION_REFUSED(SIZE, job.max_iter = -2);
    ITERATION_REFUSED(SIZE, job.x0.stride = 1);
    ITERATION_REFUSED(VALUE, job.penalty = -1);
    ITERATION_REFUSED(VALUE, job.smoothing = -0.1);
    ITERATION_REFUSED(VALUE, job.step = INFINITY);
    ITERATION_REFUSED(VALUE, job.gtol = NAN);
    ITERATION_REFUSED(OPTIONS, job.smoothing = BS_ZERO);
    ITERATION_REFUSED(OPTIONS, (job.max_iter = 0, job.objective_history = y));
    ITERATION_REFUSED(OVERLAP, job.x0.values = x);
}

static void messages(void) {
    for (int code = BS_OK; code <= BS_ERROR_OVERLAP; code++)
        for (int other = -1; other < code; other++) EXPECT(strcmp(bs_error_message(code), bs_error_message(other)));
}

int main(int argc, char **argv) {
    RUN_CASE(null_pointers);
    RUN_CASE(networks);
    RUN_CASE(plans);
    RUN_CASE(evaluations);
    RUN_CASE(batches);
    RUN_CASE(iterations);
    RUN_CASE(messages);
    return 2;
}
