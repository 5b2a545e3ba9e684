/* The audit log's file. Safe across threads. */
#pragma once

#include "sandbox/job.h"

typedef struct mf_audit mf_audit;

int mf_audit_open(mf_audit **out, const char *path, mf_error *err);
void mf_audit_close(mf_audit *audit);
/* Cuts the long texts and lists of the record, in place, so mask it first. */
int mf_audit_write(mf_audit *audit, json_object *record, mf_error *err);

/* Masks the secrets in each string of a value, in place. */
int mf_audit_mask(json_object *value, const mf_secret *secrets, size_t count);
