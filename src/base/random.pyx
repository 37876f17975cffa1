# Random numbers, from a state that the caller keeps.
from libc.math cimport sqrt
from libc.stdint cimport uint64_t


cdef inline uint64_t random_bits(uint64_t* state) noexcept nogil:
    """SplitMix64 (Steele, Lea and Flood, 2014)."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = (state[0] ^ (state[0] >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline double random_uniform(uint64_t* state) noexcept nogil:
    return <long long>(random_bits(state) >> 11) / 9007199254740992.0


cdef inline double random_normal(uint64_t* state) noexcept nogil:
    """Nearly normal: four uniform numbers, summed and standardised."""
    cdef uint64_t bits = random_bits(state)
    cdef int total = (bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF) + (bits >> 48)
    return (total / 65535.0 - 2) * sqrt(3.0)
