/* Debian's docker-registry, on the loopback of the test's private engine (support/engine.h). */
#pragma once

#include "support/engine.h"

#define REGISTRY "127.0.0.1:5000"

/* Call after engine_start. With a user it wants that login for everything; with NULL, none. */
void registry_start(const char *user, const char *password);
/*
 * Pushes an image of the private engine as REGISTRY/`name`, and removes it from the engine under
 * both names, so that it has to be pulled. Returns its digest, "sha256:...".
 */
const char *registry_push(const char *image, const char *name);
