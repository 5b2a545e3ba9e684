/* The host's side of --allow-host: an HTTP proxy that decides each connection of one job. */
#pragma once

#include "base/json.h"
#include "egress/resolver.h"

#define MF_EGRESS_CONNECTIONS 128 /* at once; the next is answered with a 403 */

typedef struct mf_egress mf_egress;

/* Fails unless entry is a name, *.name or an address, with or without a port. */
int mf_egress_check_entry(const char *entry, mf_error *err);
/* Whether the entry is "localhost" or a loopback address. */
bool mf_egress_is_loopback(const char *entry);
/* Whether everything that `entry` allows is allowed by one of `granted`. */
bool mf_egress_grants(const mf_strv *granted, const char *entry);

int mf_egress_open(mf_egress **out, const mf_strv *allow_hosts, mf_error *err);
/* The same with other bounds or another source of addresses. Zero is the default. */
typedef struct {
    int64_t max_bytes, idle_ms;
    mf_lookup *lookup;
} mf_egress_options;
int mf_egress_open_with(mf_egress **out, const mf_strv *allow_hosts, mf_egress_options options,
                        mf_error *err);

/* Takes a stream socket whose peer is one of the job's connections to its proxy. Never blocks. */
void mf_egress_accept(mf_egress *egress, int fd);
/* Bytes carried so far, both ways. */
int64_t mf_egress_bytes(mf_egress *egress);
/* Ends every connection, frees the proxy and returns the result's "egress" list; NULL for NULL. */
json_object *mf_egress_close(mf_egress *egress);
