/* The policy's decisions about one call. */
#pragma once

#include "gateway/call.h"

/* Refuses a call to a tool that the role lacks, before anything else can be learnt from it. */
void mf_rules_check_tools(mf_tool_call *call);
/*
 * Refuses what else the role may not do. Sets call->runtime, and lowers each default limit to the
 * role's. `session_runtime` is that of the call's session, or NULL.
 */
void mf_rules_check_job(mf_tool_call *call, mf_client *client, const char *session_runtime);
bool mf_rules_want_approval(const mf_tool_call *call);
/* Drops from the result each file that is outside the role's paths. */
void mf_rules_filter_files(mf_tool_call *call);
