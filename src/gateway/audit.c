#include "gateway/audit.h"

#include "base/codec.h"
#include "base/io.h"
#include "sandbox/mask.h"

#include <fcntl.h>
#include <json_visit.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

/* For each text and each list, so that no caller can fill the disk in a few lines. */
#define MAX_PART ((size_t)64 << 10)

struct mf_audit {
    pthread_mutex_t lock;
    char *path;
    int fd;
    struct stat opened;
};

typedef struct {
    const mf_secret *secrets;
    size_t count;
} secret_list;

/* A full disk or a crash can leave half a line, which must not spoil the next one. */
static bool ends_mid_line(const mf_audit *audit)
{
    if (!S_ISREG(audit->opened.st_mode) || !audit->opened.st_size)
        return false;
    mf_auto_close int fd = open(audit->path, O_RDONLY | O_CLOEXEC);
    char last = '\n';
    return fd >= 0 && pread(fd, &last, 1, audit->opened.st_size - 1) == 1 && last != '\n';
}

/* Opens the path anew if the log was rotated or deleted, so that no line goes unseen. */
static int follow_path(mf_audit *audit)
{
    struct stat now;
    if (audit->fd >= 0 && stat(audit->path, &now) == 0 && now.st_ino == audit->opened.st_ino &&
        now.st_dev == audit->opened.st_dev)
        return 0;
    mf_close(&audit->fd);
    audit->fd = open(audit->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600);
    if (audit->fd < 0 || fstat(audit->fd, &audit->opened) < 0)
        return -1;
    return ends_mid_line(audit) ? mf_write_all(audit->fd, "\n", 1) : 0;
}

int mf_audit_open(mf_audit **out, const char *path, mf_error *err)
{
    mf_audit *audit = malloc(sizeof *audit);
    if (!audit)
        return mf_no_memory(err);
    *audit = (mf_audit){.lock = PTHREAD_MUTEX_INITIALIZER, .path = strdup(path), .fd = -1};
    if (!audit->path || follow_path(audit) < 0) {
        mf_error_set_errno(err, MAYFLY_ESYSTEM, "cannot open the audit log %s", path);
        mf_audit_close(audit);
        return -1;
    }
    *out = audit;
    return 0;
}

void mf_audit_close(mf_audit *audit)
{
    if (!audit)
        return;
    mf_close(&audit->fd);
    free(audit->path);
    free(audit);
}

static int mask_string(json_object *value, int flags, json_object *parent, const char *key,
                       size_t *index, void *context)
{
    (void)flags, (void)parent, (void)key, (void)index;
    const secret_list *list = context;
    if (!json_object_is_type(value, json_type_string))
        return JSON_C_VISIT_RETURN_CONTINUE;
    mf_auto_buf mf_buf masked = MF_BUF(INT_MAX);
    mf_mask mask = {0};
    int fed =
        mf_mask_feed(&masked, &mask, list->secrets, list->count, json_object_get_string(value),
                     (size_t)json_object_get_string_len(value));
    if (mf_mask_finish(&masked, &mask) < 0 || fed < 0 ||
        (mask.found && !json_object_set_string_len(value, masked.data, (int)masked.len)))
        return JSON_C_VISIT_RETURN_ERROR;
    return JSON_C_VISIT_RETURN_CONTINUE;
}

int mf_audit_mask(json_object *value, const mf_secret *secrets, size_t count)
{
    return count ? json_c_visit(value, 0, mask_string, &(secret_list){secrets, count}) : 0;
}

static int bound(json_object *value);

static int bound_text(json_object *value)
{
    size_t len = (size_t)json_object_get_string_len(value);
    if (len <= MAX_PART)
        return 0;
    const char *text = json_object_get_string(value);
    char digest[MF_SHA256_HEX];
    mf_sha256_hex(digest, text, len);
    size_t kept = MAX_PART;
    /* Not in the middle of a character. */
    while (kept > MAX_PART - 3 && (text[kept] & 0xc0) == 0x80)
        kept--;
    mf_auto_buf mf_buf cut = MF_BUF(2 * MAX_PART);
    mf_buf_add(&cut, text, kept);
    mf_buf_printf(&cut, "[cut: %zu bytes, sha256 %s]", len, digest);
    return !cut.failed && json_object_set_string_len(value, cut.data, (int)cut.len) ? 0 : -1;
}

/* A list that loses items is noted under its key in *cuts, which is made on first use. */
static int bound_list(json_object **cuts, const char *key, json_object *list)
{
    size_t len = 0;
    const char *text = mf_json_text(list, &len);
    if (!text || len <= MAX_PART)
        return text ? 0 : -1;
    char digest[MF_SHA256_HEX];
    mf_sha256_hex(digest, text, len);
    size_t count = mf_json_length(list);
    size_t kept = 0;
    for (size_t used = 0; kept < count && used < MAX_PART; used += len + 1) {
        json_object *item = json_object_array_get_idx(list, kept++);
        if (bound(item) < 0 || !mf_json_text(item, &len))
            return -1;
    }
    if (kept == count)
        return 0;
    if (!*cuts && !(*cuts = json_object_new_object()))
        return -1;
    json_object *note = mf_json_set(*cuts, key, json_object_new_object());
    mf_json_set_int(note, "items", (int64_t)count);
    mf_json_set_string(note, "sha256", digest);
    return json_object_array_del_idx(list, kept, count - kept);
}

static int bound(json_object *value)
{
    if (json_object_is_type(value, json_type_string))
        return bound_text(value);
    mf_auto_json json_object *cuts = NULL;
    mf_json_members(value, member)
        if (mf_json_length(member.val) ? bound_list(&cuts, member.key, member.val)
                                       : bound(member.val))
            return -1;
    if (cuts)
        mf_json_set(value, "cut", mf_steal(&cuts));
    return 0;
}

int mf_audit_write(mf_audit *audit, json_object *record, mf_error *err)
{
    mf_auto_buf mf_buf line = MF_BUF(INT_MAX);
    const char *text = bound(record) == 0 ? mf_json_text(record, NULL) : NULL;
    if (!record || !text || mf_buf_printf(&line, "%s\n", text) < 0)
        return mf_no_memory(err);

    int status = 0;
    pthread_mutex_lock(&audit->lock);
    if (follow_path(audit) < 0 || mf_write_all(audit->fd, line.data, line.len) < 0) {
        status = mf_fail_errno(err, "cannot write the audit log %s", audit->path);
        mf_close(&audit->fd);
    }
    pthread_mutex_unlock(&audit->lock);
    return status;
}
