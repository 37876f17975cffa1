# Cython is told that a lane is a double, so that it emits plain operators, which C applies to the whole vector.
# It follows that a lane is compared with less() or equal(), never `<`, and set with splat(), never a bare number.

cdef extern from "exp.h" nogil:
    ctypedef double lane
    ctypedef float singles
    ctypedef long long mask
    ctypedef int picks
    enum:
        LANES
    const char* ISA_NAME

    lane splat(double value)
    singles splat_singles(float value)
    lane load(const double* source)
    void store(double* target, lane value)
    singles load_singles(const float* source)

    mask less(lane a, lane b)
    mask at_most(lane a, lane b)
    mask equal(lane a, lane b)
    lane where(mask condition, lane a, lane b)
    lane only(mask condition, lane a)
    unsigned bits_of(mask condition)
    mask mask_of(unsigned bits)
    int first_lane(unsigned long long bits)
    int count_lanes(unsigned long long bits)
    int pop_lane(void* bits)

    lane magnitude(lane a)
    lane with_sign(lane size, lane sign)
    lane larger(lane a, lane b)
    lane smaller(lane a, lane b)
    lane clip(lane a, lane low, lane high)
    lane root(lane a)
    lane inverse_root(lane a)
    lane madd(lane a, lane b, lane c)
    singles madd_singles(singles a, singles b, singles c)
    lane guarded_product(lane a, lane b)
    singles guarded_product_singles(singles a, singles b)
    singles narrow(lane a)
    lane widen(const float* source)
    lane rearrange(lane values, picks indices)
    singles rearrange_singles(singles values, picks indices)
    lane zip_low(lane a, lane b)
    lane zip_high(lane a, lane b)
    unsigned below(singles a, singles b)
    singles either(unsigned places, singles a, singles b)
    singles larger_singles(singles a, singles b)
    singles smaller_singles(singles a, singles b)
    int place_of_least(singles values)
    void prefetch(const void* address)

    lane exponential(lane x)
    lane logarithm(lane x)
    lane sine_and_cosine(lane x, lane* cosine)
    lane exp_negative(lane x)
    lane expm1_negative(lane x)
    lane tanh_positive(lane x)
    lane logistic_negative(lane x)
    lane log1p_unit(lane t)
    lane scaled_normal_tail(lane x)
    singles exp2_singles(singles x)
    singles log1p_unit_singles(singles t)
    singles times_normal_tail_singles(singles x)
