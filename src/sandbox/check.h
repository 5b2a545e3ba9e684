/* The start-up check. Docker drops some protections silently, so the supervisor reports what it
 * finds. */
#pragma once

#include "base/limits.h"

#define MF_ENGINE_FIX "use a stock Docker engine with runc or gVisor"

typedef struct {
    const char *name; /* of the fact */
    const char *protection;
    const char *fix;
    bool held;
    int64_t found; /* -1 if it could not be read */
} mf_check;

enum {
    MF_CHECKS = 16
};

void mf_check_facts(mf_check out[MF_CHECKS], json_object *facts, const mf_limits *limits);
/* Fails, with the fix, at the first that does not hold. */
int mf_check_require(json_object *facts, const mf_limits *limits, mf_error *err);
