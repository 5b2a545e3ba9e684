/* Where packages come from: what the host's pip configuration says of the index. */
#pragma once

#include "base/json.h"

/* An object with those of index-url, extra-index-url, trusted-host, no-index and cert that are set.
 */
int mf_pip_settings(json_object **out, mf_error *err);
/* Appends the words of a setting. */
int mf_pip_setting_words(mf_strv *out, json_object *settings, const char *key);
/* The part of a URL after its scheme and any login. */
const char *mf_pip_public_url(const char *url);

/*
 * Appends the allowlist entries for an index, its addresses too, since it may be a private one. If
 * the user's .netrc has a login for it, that is added to settings.logins under its host.
 */
int mf_pip_allow_index(mf_strv *hosts, json_object *settings, const char *url, mf_error *err);
/*
 * Appends the hosts that an install was refused, which the index's pages or redirects named, and
 * returns how many were new. A private address stays refused unless it is an index's.
 */
int mf_pip_allow_files(mf_strv *hosts, json_object *egress, mf_error *err);
