/* Judging a test's output, on the host. */
#pragma once

#include "base/buffer.h"

/* Token by token. With a tolerance, numbers match within it, absolutely or relatively. */
bool mf_output_matches(const mf_buf *output, const mf_buf *expected, double tolerance);
