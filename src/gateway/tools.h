/* The MCP tools: what is listed (tools.json), what a call asks for, and what it answers. */
#pragma once

#include "gateway/gate.h"

/* Threads may share the definitions, since all of these only read them. */
int mf_tools_load(json_object **definitions, mf_error *err);
/* The tools of the caller's role, with what the role may ask for worked into each. */
json_object *mf_tools_list(json_object *definitions, const mf_grant *grant, int64_t idle_ms);
/* Builds the job of call->tool from the arguments, or refuses the call. */
void mf_tools_read(mf_tool_call *call, json_object *definitions, json_object *arguments);
/* The result of tools/call, once the call has been through the gate. */
json_object *mf_tools_reply(const mf_tool_call *call, json_object *arguments);
