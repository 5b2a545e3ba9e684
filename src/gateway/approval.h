/* Asking the operator's command whether a call may run. */
#pragma once

#include "base/clock.h"
#include "gateway/policy.h"

/* Succeeds only if the command, given `call` on its input, prints "yes" and exits with 0. */
int mf_approval_ask(const mf_policy *policy, json_object *call, const mf_cancel *cancel,
                    mf_error *err);
