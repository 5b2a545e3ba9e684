/* A file that gets its name only once it is whole, so a killed writer leaves no part of it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    int dir; /* borrowed */
    int fd;
    char hidden[32]; /* its name meanwhile, if it needs one */
} mf_draft;

#define MF_DRAFT ((mf_draft){.dir = -1, .fd = -1})

/* Both set errno. Neither follows a link. */
int mf_draft_open(mf_draft *out, int dir, mode_t mode);
int mf_draft_publish(mf_draft *draft, const char *name, bool replace);
/* Discards one that was not published. */
void mf_draft_close(mf_draft *draft);
