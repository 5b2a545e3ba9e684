/*
 * Files compiled into the library (cmake/assets.cmake), named by their path in the repository.
 * The supervisor's binary is "supervisor".
 */
#pragma once

#include <stddef.h>

typedef struct {
    const char *name;
    const char *data; /* followed by a NUL */
    size_t size;
    const char *sha256;
} mf_asset;

/* Ends with a row whose name is NULL. */
extern const mf_asset mf_assets[];

const mf_asset *mf_asset_find(const char *name);
