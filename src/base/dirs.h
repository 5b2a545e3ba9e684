/* The user's directories, and locks kept in the cache. */
#pragma once

#include "base/clock.h"
#include "base/progress.h"

/* `name` under XDG_CONFIG_HOME or ~/.config, to be freed; NULL if there is no home. */
char *mf_config_path(const char *name);
/* The same under XDG_STATE_HOME or ~/.local/state. */
char *mf_state_path(const char *name);
/* mayfly's cache directory, made if need be; -1 if this user cannot have one. */
int mf_cache_open(void);

const char *mf_temp_dir(void);
/* A new file with no name, or -1 with errno set. */
int mf_unnamed_file(const char *dir);
/* One in mf_temp_dir. */
int mf_temp_file(mf_error *err);

/*
 * Waits until no other thread or process of this user's holds the lock called `name`; closing *fd
 * releases it. A lock only saves doing work twice, so with no cache *fd is -1 and all is well.
 */
int mf_cache_lock(int *fd, const char *name, const mf_progress *progress, const mf_cancel *cancel,
                  mf_error *err);
