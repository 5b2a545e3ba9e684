/* The docker command's registry logins. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"

/* Appends the X-Registry-Auth header for pulling this image, or nothing if there is no login. */
int mf_login_header(mf_buf *out, const char *reference, const mf_cancel *cancel, mf_error *err);
