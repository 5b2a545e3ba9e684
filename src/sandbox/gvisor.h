/* Telling from the engine whether an OCI runtime is gVisor. The supervisor must then agree. */
#pragma once

#include "engine/engine.h"

/*
 * Goes by the program behind the name, never by the name. Fails for gVisor on an engine that cannot
 * apply every limit, since that cannot be seen from inside.
 */
int mf_gvisor_detect(bool *out, mf_engine *engine, const char *oci_runtime, const mf_cancel *cancel,
                     mf_error *err);
