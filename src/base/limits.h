/* A job's limits, and the sizes and durations that spell them. */
#pragma once

#include "base/json.h"

#define MF_KIB ((int64_t)1024)
#define MF_MIB (1024 * MF_KIB)
#define MF_GIB (1024 * MF_MIB)
/* Above every real limit, so comparisons need no special case. */
#define MF_UNLIMITED INT64_MAX

/* Zero means not set. Only timeout_ms and max_output can be MF_UNLIMITED. */
typedef struct {
    int64_t timeout_ms;
    int64_t memory;
    int64_t millicpus;
    int64_t pids;
    int64_t disk;
    int64_t max_output; /* for each stream */
} mf_limits;

/* Sets the limit called timeout, memory, cpus, pids, disk or max_output from what a user typed.
 * Sizes such as 512m, 1.5g and 64KiB are in powers of 1024, as Docker reads them. */
int mf_limits_set(mf_limits *limits, const char *name, const char *text, mf_error *err);
/* Sets those that a "limits" object names. Values are numbers or strings; null sets nothing. */
int mf_limits_from_json(mf_limits *limits, json_object *object, mf_error *err);
/* The limits that are set, in a form that mf_limits_from_json reads back exactly. */
json_object *mf_limits_to_json(const mf_limits *limits);
/* Copies from `defaults` each limit that is not set. */
void mf_limits_fill(mf_limits *limits, const mf_limits *defaults);
/* Fails, naming it, if a limit is above one that `most` sets. */
int mf_limits_within(const mf_limits *limits, const mf_limits *most, mf_error *err);
/* Lowers each limit that is above one that `most` sets. */
void mf_limits_clamp(mf_limits *limits, const mf_limits *most);

/* 3, 2.5s, 500ms, 2m, 1h */
int mf_parse_duration(int64_t *ms, const char *text, mf_error *err);
int mf_parse_count(int64_t *count, const char *text, int64_t least, int64_t most, mf_error *err);

/* Returned by value, to be used in place: printf("%s", mf_format_size(n).text). */
typedef struct {
    char text[32];
} mf_figure;

mf_figure mf_format_size(int64_t bytes);
mf_figure mf_format_duration(int64_t ms);
