/* Each test has an engine of its own, so that it may break it and count what is left on it. */
#pragma once

#include "support/engine.h"

/* A job that says "up" and then waits. */
#define WAITING "-t 0 -c 'import time; print(\"up\", flush=True); time.sleep(1000)'"
#define ROWS 60

/* Starts the engine with the Python image, and writes jobs.jsonl: ROWS jobs that print their id. */
void set_up(void);
/* Runs a script that must succeed, and returns its output. */
const char *must(const char *script);
/* Waits until a script succeeds. */
void await(const char *script);

/* Starts a command in the background, with its output in the files out and err. */
void begin(const char *command);
void send_signal(const char *name);
outcome finish(void);
/* Starts a batch of jobs.jsonl into results.jsonl, and returns once it is under way. */
void begin_batch(const char *options);
/* Starts a session with x = 42, and puts its id in $SESSION. */
void begin_session(void);

/* Exit code 125, and a first line from mayfly that matches this extended regular expression. */
void assert_refused(outcome result, const char *pattern);
/* Every row so far is right or a sandbox_error, and --resume makes them all right, each once. */
void assert_resumes(const char *options);
void assert_all_rows(void);
/* The session of begin_session still has its x, and leaves nothing once it is stopped. */
void assert_session_lives(void);
/* Without anyone's help, every container and every process of one goes. */
void assert_nothing_left(void);
