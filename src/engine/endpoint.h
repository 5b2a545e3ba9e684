/* Where the engine is, found as the docker command finds it. */
#pragma once

#include "base/buffer.h"

typedef struct {
    char *host;   /* as the user would write it */
    char *origin; /* what request URLs start with */
    char *socket; /* for unix:// */
    mf_strv ssh;  /* for ssh://, the command whose standard streams reach the engine */
    bool tls, verify;
    char *ca, *certificate, *key; /* each may be NULL */
} mf_endpoint;

/* `host` is -H, or NULL. Free the endpoint after a failure too. */
int mf_endpoint_find(mf_endpoint *out, const char *host, mf_error *err);
void mf_endpoint_free(mf_endpoint *endpoint);
