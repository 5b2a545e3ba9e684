/* The host's side of --allow-host: an HTTP proxy that decides each connection of one job. */
#pragma once

#include "base/json.h"

typedef struct mf_egress mf_egress;

/* Fails unless entry is a name, *.name or an address, with or without a port. */
int mf_egress_check_entry(const char *entry, mf_error *err);
/* Whether everything that `entry` allows is allowed by one of `granted`. */
bool mf_egress_grants(const mf_strv *granted, const char *entry);

int mf_egress_open(mf_egress **out, const mf_strv *allow_hosts, mf_error *err);
/* Takes a stream socket whose peer is one of the job's connections to its proxy. Never blocks. */
void mf_egress_accept(mf_egress *egress, int fd);
/* Bytes carried so far, both ways. */
int64_t mf_egress_bytes(mf_egress *egress);
/* Ends every connection, frees the proxy and returns the result's "egress" list. */
json_object *mf_egress_close(mf_egress *egress);
