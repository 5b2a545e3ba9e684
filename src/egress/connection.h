/* Serving one of a job's connections to its proxy, from the first byte to the last. */
#pragma once

#include "egress/attempts.h"
#include "egress/hello.h"
#include "egress/link.h"
#include "egress/resolver.h"

/* What a job's connections share. */
typedef struct {
    mf_rules rules;
    mf_budget budget;
    mf_attempts attempts;
    mf_resolver *resolver;
    SSL_CTX *hellos;
} mf_proxy;

/* Both close fd. The first blocks until the connection or the proxy ends; the second never does. */
void mf_connection_serve(mf_proxy *proxy, int fd);
void mf_connection_refuse(mf_proxy *proxy, int fd, const char *reason);
