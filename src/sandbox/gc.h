#pragma once

#include "sandbox/client.h"

/* Removes the containers that crashed clients left, and nothing in use. Appends their names. */
int mf_gc(mf_strv *removed, mf_client *client, mf_error *err);
