/* The docker command's own files, which mayfly only reads. */
#pragma once

#include "base/json.h"

/* The path of `name` under $DOCKER_CONFIG or ~/.docker, to be freed; NULL without memory. */
char *mf_docker_config_path(const char *name);
/* Parses that file. One that is absent or empty gives NULL. */
int mf_docker_config_read(json_object **out, const char *name, mf_error *err);
/* An environment variable, or NULL if it is unset or empty. */
const char *mf_docker_variable(const char *name);
