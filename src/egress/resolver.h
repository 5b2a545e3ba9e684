/* One job's name look-ups. Each name is resolved once, and a wait for it can be broken off. */
#pragma once

#include "egress/rules.h"

typedef struct mf_resolver mf_resolver;

/* Returns 0 or one of getaddrinfo's errors, and may block. */
typedef int mf_lookup(mf_addresses *out, const char *name);
mf_lookup mf_system_lookup;

mf_resolver *mf_resolver_new(mf_lookup *lookup);
int mf_resolve(mf_addresses *out, mf_resolver *resolver, const char *name, int64_t deadline_ms,
               mf_error *err);
/* Fails every wait, now and later. */
void mf_resolver_cancel(mf_resolver *resolver);
/* Never waits: a look-up that is still running frees the resolver when it ends. */
void mf_resolver_release(mf_resolver *resolver);
