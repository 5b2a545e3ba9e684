/* MCP over a pair of descriptors, one message a line. */
#pragma once

#include "gateway/mcp.h"

/* Returns at the end of the input or when `stop` is raised, with no call left running. */
int mf_mcp_serve_stdio(mf_gate *gate, const mf_caller *caller, int input, int output,
                       const mf_cancel *stop, mf_error *err);
