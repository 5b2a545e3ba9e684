#include "batch/results.h"

#include "base/dirs.h"
#include "base/io.h"
#include "base/text.h"
#include "batch/runfile.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

/* How long a stopped run still waits for a reader to take the rest of a row. */
#define READER_GRACE_MS 1000

bool mf_row_retried(json_object *row)
{
    return mf_row_verdict(row) == MAYFLY_SANDBOX_ERROR;
}

int mf_results_refuse(const mf_results *results, mf_error *err)
{
    return mf_invalid(err,
                      "cannot resume %s: %s; run it as before, or start again with --force in "
                      "place of --resume",
                      results->name, err->message);
}

static int write_failed(const mf_results *results, mf_error *err)
{
    return mf_fail_errno(err, "cannot write to %s", results->name);
}

static int lock(mf_results *results, mf_error *err)
{
    struct stat status;
    /* Some cluster filesystems have no locks at all. Another run may also have put its copy in
     * this file's place. */
    if ((flock(results->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) ||
        fstat(results->fd, &status) < 0 || !mf_is_file(results->name, &status))
        return mf_invalid(err, "another run is writing %s; wait for it, or give another -o",
                          results->name);
    results->size = status.st_size;
    results->path = realpath(results->name, NULL);
    mf_auto_free char *copy = results->path ? strdup(results->path) : NULL;
    if (!copy || mf_set_string(&results->directory, dirname(copy)) < 0)
        return write_failed(results, err);
    return 0;
}

static int check_same_run(const mf_results *results, json_object *file, mf_error *err)
{
    mf_auto_json json_object *earlier = NULL;
    if (mf_runfile_read(&earlier, results->path, err) < 0)
        return -1;
    if (!earlier)
        return mf_invalid(err, "%s" MF_RUN_SUFFIX " is missing", results->name);
    if (mf_runfile_compare(earlier, file, err) < 0)
        return -1;
    mf_shard was = mf_runfile_shard(earlier);
    mf_shard is = mf_runfile_shard(file);
    if (was.index != is.index || was.count != is.count)
        return mf_invalid(err, "it holds shard %" PRId64 "/%" PRId64, was.index, was.count);
    json_object *input = mf_json_get(file, "input");
    bool streamed = mf_json_bool(mf_json_get(earlier, "input"), "streamed");
    if (mf_json_bool(input, "streamed") && !streamed)
        return mf_invalid(err, "its input was a file, and a pipe cannot be checked against that");
    mf_json_set_bool(input, "streamed", streamed);
    mf_json_set(file, "images", json_object_get(mf_json_get(earlier, "images")));
    return 0;
}

/* Finds where the last whole line ends. */
static int find_whole_size(mf_results *results, mf_error *err)
{
    mf_auto_close int fd = open(results->path, O_RDONLY | O_CLOEXEC);
    char block[32768];
    for (int64_t end = results->size; end > 0 && results->whole_size == 0;) {
        int64_t start = MF_MAX(end - (int64_t)sizeof block, 0);
        if (fd < 0 || pread(fd, block, (size_t)(end - start), start) != end - start)
            return mf_fail_errno(err, "cannot read it");
        const char *newline = memrchr(block, '\n', (size_t)(end - start));
        if (newline)
            results->whole_size = start + (newline - block) + 1;
        end = start;
    }
    return 0;
}

/* Counts the rows, and makes sure that they are this shard's first ones, in order. */
static int survey(mf_results *results, bool *faults, json_object *file, mf_error *err)
{
    mf_auto_records mf_records *rows = NULL;
    if (mf_records_open(&rows, results->path, results->cancel, err) < 0)
        return -1;
    mf_shard shard = mf_runfile_shard(file);
    mf_auto_record mf_record record = MF_RECORD(MF_MAX_ROW);
    int got = 0;
    while ((got = mf_records_next(&record, rows, err)) > 0) {
        mf_auto_json json_object *row = NULL;
        if (mf_record_parse(&row, &record, err) < 0)
            return mf_context(err, "line %" PRId64 " is damaged", record.line);
        if (mf_json_int(row, MF_ROW_INDEX, -1) != shard.index + record.index * shard.count ||
            mf_row_verdict(row) < 0)
            return mf_invalid(err, "its rows were edited, from line %" PRId64, record.line);
        *faults |= mf_row_retried(row);
        results->earlier++;
    }
    return got;
}

static int start_copy(mf_results *results, mf_error *err)
{
    struct stat status;
    if (asprintf(&results->copy, "%s.resuming", results->path) < 0) {
        results->copy = NULL;
        return mf_no_memory(err);
    }
    results->original = mf_steal_fd(&results->fd);
    results->rows = results->size = results->whole_size = 0;
    results->fd =
        open(results->copy, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (results->fd < 0 || fstat(results->original, &status) < 0)
        return write_failed(results, err);
    fchmod(results->fd, status.st_mode & 0777);
    flock(results->fd, LOCK_EX | LOCK_NB);
    return 0;
}

static int resume(mf_results *results, json_object *file, mf_error *err)
{
    if (check_same_run(results, file, err) < 0 || find_whole_size(results, err) < 0)
        return mf_results_refuse(results, err);
    if (results->whole_size < results->size && ftruncate(results->fd, results->whole_size) < 0)
        return write_failed(results, err);
    results->size = results->whole_size;
    bool faults = false;
    if (survey(results, &faults, file, err) < 0)
        return err->code == MAYFLY_EINVALID ? mf_results_refuse(results, err) : -1;
    results->rows = results->earlier;
    return faults ? start_copy(results, err) : 0;
}

static int take_file(mf_results *results, const mf_run *run, json_object *file, mf_error *err)
{
    if (lock(results, err) < 0)
        return -1;
    if (results->size == 0)
        return 0;
    if (run->resume)
        return resume(results, file, err);
    if (!run->force)
        return mf_invalid(err, "%s already exists; --resume finishes it, and --force replaces it",
                          results->name);
    results->size = 0;
    return ftruncate(results->fd, 0) < 0 ? write_failed(results, err) : 0;
}

int mf_results_open(mf_results *results, const mf_run *run, json_object *file,
                    const mf_cancel *cancel, mf_error *err)
{
    bool named = mf_run_names_output(run);
    results->name = named ? run->output : "standard output";
    results->cancel = cancel;
    if (mf_ends_with(results->name, ".gz"))
        return mf_invalid(err, "results are plain JSON Lines, so %s must not end in .gz",
                          results->name);
    results->fd =
        named ? open(run->output, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC, 0666)
              : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    struct stat status;
    if (results->fd < 0 || fstat(results->fd, &status) < 0)
        return write_failed(results, err);
    if (mf_is_file(run->other_input, &status))
        return mf_invalid(err, "%s is an input; write the results elsewhere", results->name);
    results->can_block = !S_ISREG(status.st_mode);
    if (named && S_ISREG(status.st_mode))
        return take_file(results, run, file, err);
    if (run->resume)
        return mf_invalid(err, "--resume needs the results in a file; name one with -o");
    if (mf_set_string(&results->directory, mf_temp_dir()) < 0)
        return mf_no_memory(err);
    return 0;
}

/* In pieces that a pipe is sure to take, so that a stalled reader cannot hold up a stopped run. */
static int write_stream(mf_results *results, const char *data, size_t len, mf_error *err)
{
    for (size_t at = 0; at < len; at += PIPE_BUF) {
        if (mf_wait(results->fd, POLLOUT, MF_NEVER, results->cancel, err) < 0 &&
            mf_wait(results->fd, POLLOUT, mf_now_ms() + READER_GRACE_MS, NULL, NULL) <= 0)
            return -1;
        if (mf_write_all(results->fd, data + at, MF_MIN(len - at, PIPE_BUF)) < 0)
            return write_failed(results, err);
    }
    return 0;
}

static int replace_original(mf_results *results, mf_error *err)
{
    if (fsync(results->fd) < 0 || rename(results->copy, results->path) < 0)
        return write_failed(results, err);
    mf_close(&results->original);
    free(mf_steal(&results->copy));
    return 0;
}

int mf_results_write(void *context, const char *data, size_t len, mf_error *err)
{
    mf_results *results = context;
    if (results->can_block && write_stream(results, data, len, err) < 0)
        return -1;
    results->size += (int64_t)len;
    if (!results->can_block && mf_write_all(results->fd, data, len) < 0)
        return write_failed(results, err);
    if (data[len - 1] != '\n')
        return 0;
    results->whole_size = results->size;
    results->rows++;
    return results->copy && results->rows == results->earlier ? replace_original(results, err) : 0;
}

int mf_results_sync(mf_results *results, mf_error *err)
{
    if (!results->path)
        return 0;
    if (results->size > results->whole_size && ftruncate(results->fd, results->whole_size) < 0)
        return write_failed(results, err);
    return fdatasync(results->fd) < 0 ? write_failed(results, err) : 0;
}

int64_t mf_results_rows(const mf_results *results)
{
    return results->copy ? results->earlier : results->rows;
}

void mf_results_close(mf_results *results)
{
    if (results->copy)
        unlink(results->copy);
    mf_close(&results->fd);
    mf_close(&results->original);
    free(results->copy);
    free(results->path);
    free(results->directory);
}
