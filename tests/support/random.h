/* Seeded numbers for property tests. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline size_t random_below(uint64_t *state, size_t bound)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*state >> 33) % bound;
}
