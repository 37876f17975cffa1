# Moves values between the caller's rows and lanes, which lie as [index][column].
from libc.stddef cimport ptrdiff_t

from capi.backsolve cimport bs_rows
from core cimport blocks
from simd.lanes cimport LANES, first_lane, lane, load, prefetch, store, zip_high, zip_low

cdef enum:
    LINE = 64        # bytes that one prefetch brings
    PREFETCHES = 32  # for one row, at most


cdef inline const double* row_of(bs_rows rows, ptrdiff_t index) noexcept nogil:
    return rows.values + index * rows.stride


cdef inline void fetch_ahead(const void* start, size_t size) noexcept nogil:
    cdef size_t line
    for line in range(min(size // LINE + 1, <size_t>PREFETCHES)):
        prefetch(<const char*>start + line * LINE)


cdef inline void transpose(lane* square) noexcept nogil:
    """log2(LANES) perfect shuffles."""
    cdef lane zipped[LANES]
    cdef int k, _
    for _ in range(first_lane(LANES)):
        for k in range(LANES // 2):
            zipped[2 * k] = zip_low(square[k], square[k + LANES // 2])
            zipped[2 * k + 1] = zip_high(square[k], square[k + LANES // 2])
        for k in range(LANES):
            square[k] = zipped[k]


cdef void gather_rows(
    bs_rows rows, const ptrdiff_t* indices, int n_rows, ptrdiff_t width, lane* values, int n_columns
) noexcept nogil:
    """These rows, or with NULL the first, into lanes (width, n_columns). Lanes past the last row repeat it."""
    cdef const double* sources[LANES]
    cdef lane square[LANES]
    cdef ptrdiff_t block, i
    cdef int c, slot, place
    for c in range(blocks(n_rows, LANES)):
        for slot in range(LANES):
            place = min(c * LANES + slot, n_rows - 1)
            sources[slot] = row_of(rows, indices[place] if indices else place)
        if width < LANES:
            for i in range(width):
                for slot in range(LANES):
                    cell(values, i * n_columns + c, slot)[0] = sources[slot][i]
            continue
        for block in range(blocks(width, LANES)):
            i = min(block * LANES, width - LANES)  # the last square may overlap the one before
            for slot in range(LANES):
                square[slot] = load(sources[slot] + i)
            transpose(square)
            for slot in range(LANES):
                values[(i + slot) * n_columns + c] = square[slot]


cdef inline void read_rows(const double* rows, int n_rows, ptrdiff_t width, lane* values, int n_columns) noexcept nogil:
    gather_rows(bs_rows(rows, width), NULL, n_rows, width, values, n_columns)


cdef void scatter_rows(const lane* values, int n_columns, double** rows, int n_rows, ptrdiff_t width) noexcept nogil:
    cdef lane square[LANES]
    cdef ptrdiff_t block, i
    cdef int n_whole = n_rows // LANES if width >= LANES else 0, c, slot
    for c in range(n_whole):
        for block in range(blocks(width, LANES)):
            i = min(block * LANES, width - LANES)
            for slot in range(LANES):
                square[slot] = values[(i + slot) * n_columns + c]
            transpose(square)
            for slot in range(LANES):
                store(rows[c * LANES + slot] + i, square[slot])
    for i in range(width):
        for slot in range(n_whole * LANES, n_rows):
            rows[slot][i] = cell(values, i * n_columns, slot)[0]


cdef void write_rows(const lane* values, int n_columns, double* rows, int n_rows, ptrdiff_t width) noexcept nogil:
    cdef double* targets[COLUMNS * LANES]
    cdef int slot
    for slot in range(n_rows):
        targets[slot] = rows + slot * width
    scatter_rows(values, n_columns, targets, n_rows, width)
