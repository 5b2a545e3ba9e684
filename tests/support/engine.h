/*
 * A dockerd of the test's own, to configure, stop or break. It has its own cgroup and
 * namespaces and keeps its data in memory, so it disturbs no other engine, and it ends with
 * the test, even one that crashes. One for each test; starting it takes root.
 */
#pragma once

#include "support/shell.h"

/*
 * Starts it with these extra arguments (shell words, read in the scratch directory), waits until it
 * answers, and points DOCKER_HOST at it. SHARED_DOCKER_HOST then names the engine used before.
 * Its log is engine.log in the scratch directory.
 */
void engine_start(const char *arguments);
/* Copies the images of these runtimes ("python bash") from the shared engine, building them there.
 */
void engine_load_runtimes(const char *runtimes);
/* Copies any images, by name. */
void engine_load_images(const char *images);

/* With SIGKILL: its containers live on. */
void engine_kill(void);
/* Starts it again with its data, stopping it first if it runs. */
void engine_restart(void);
/* SIGSTOP and SIGCONT. */
void engine_freeze(void);
void engine_thaw(void);

/*
 * Runs a bash script inside its namespaces, in the scratch directory, and fails the test if that
 * fails. Servers that the script leaves in the background end with the test, and are on the
 * engine's loopback. $DATA is the tmpfs with the engine's data: remount it smaller for a full disk.
 */
void engine_sh(const char *script);
/* Moves this thread and what it starts onto the engine's loopback, with no other network. */
void engine_join_network(void);
