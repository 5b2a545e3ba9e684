/* The allowlist, and every decision that it makes. Nothing here touches the network. */
#pragma once

#include "base/buffer.h"
#include "egress/address.h"

#define MF_HOST_SIZE 256
#define MF_MAX_ADDRESSES 32

/* HOST[:PORT], as an entry or as the place where a job wants to go. */
typedef struct {
    char host[MF_HOST_SIZE]; /* as spelled, less any "*.", brackets and last dot */
    int port;                /* 0 if none was given */
    bool wildcard, numeric;
    mf_address address; /* if numeric */
} mf_target;

typedef struct {
    mf_address items[MF_MAX_ADDRESSES];
    size_t count;
} mf_addresses;

typedef struct {
    mf_target *entries;
    size_t count;
} mf_rules;

/* Reads the authority of a URL, a Host field or a TLS server name. */
bool mf_target_parse(mf_target *out, const char *text, size_t len);
bool mf_target_same_host(const mf_target *a, const mf_target *b);
/* Whether it is one of the two that an entry with no port allows. */
bool mf_is_web_port(int port);

/* *out must be freed even after a failure. */
int mf_rules_parse(mf_rules *out, const mf_strv *entries, mf_error *err);
void mf_rules_free(mf_rules *rules);
/* Whether the list allows everything that `wanted` stands for. */
bool mf_rules_allow(const mf_rules *rules, const mf_target *wanted);
/* Keeps those of an allowed name's addresses that may be used, or fails with the reason. */
int mf_rules_vet(const mf_rules *rules, const mf_target *name, mf_addresses *addresses,
                 mf_error *err);
