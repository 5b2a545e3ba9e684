#include "batch/source.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

int mf_source_open(mf_source *source, const char *path, const mf_cancel *cancel, mf_error *err)
{
    source->cancel = cancel;
    /* Opening a FIFO would otherwise wait for its writer, beyond the reach of `cancel`. */
    source->fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                        : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;
    if (source->fd < 0 || fstat(source->fd, &status) < 0)
        return mf_invalid_errno(err, "cannot read %s", path);
    if (S_ISDIR(status.st_mode))
        return mf_invalid(err, "cannot read %s: it is a directory", path);
    source->start = S_ISREG(status.st_mode) ? lseek(source->fd, 0, SEEK_CUR) : -1;
    return 0;
}

void mf_source_close(mf_source *source)
{
    archive_read_free(mf_steal(&source->archive));
    mf_close(&source->fd);
}

int mf_source_rewind(mf_source *source, mf_error *err)
{
    archive_read_free(mf_steal(&source->archive));
    source->ended = false;
    return lseek(source->fd, source->start, SEEK_SET) < 0 ? mf_fail_errno(err, "cannot seek") : 0;
}

static la_ssize_t read_block(struct archive *archive, void *context, const void **data)
{
    (void)archive;
    mf_source *source = context;
    *data = source->block;
    while (mf_wait(source->fd, POLLIN, MF_NEVER, source->cancel, &source->failure) > 0) {
        ssize_t got = read(source->fd, source->block, sizeof source->block);
        if (got >= 0)
            return got;
        if (errno != EINTR && errno != EAGAIN)
            return mf_fail_errno(&source->failure, "cannot be read");
    }
    return -1;
}

static int start_reading(mf_source *source)
{
    struct archive_entry *entry = NULL;
    archive_read_support_filter_gzip(source->archive);
    archive_read_support_format_raw(source->archive);
    archive_read_support_format_empty(source->archive);
    int status = archive_read_open(source->archive, source, NULL, read_block, NULL);
    return status == ARCHIVE_OK ? archive_read_next_header(source->archive, &entry) : status;
}

int mf_source_read(mf_buf *out, mf_source *source, mf_error *err)
{
    int status = source->ended ? ARCHIVE_EOF : ARCHIVE_OK;
    if (!source->archive) {
        source->archive = archive_read_new();
        if (!source->archive)
            return mf_no_memory(err);
        status = start_reading(source);
    }
    const void *data = NULL;
    size_t len = 0;
    la_int64_t offset = 0;
    if (status == ARCHIVE_OK)
        status = archive_read_data_block(source->archive, &data, &len, &offset);
    if (source->failure.code)
        return mf_fail(err, source->failure.code, "%s", source->failure.message);
    source->ended = status == ARCHIVE_EOF;
    if (source->ended)
        return 0;
    if (status != ARCHIVE_OK)
        return mf_invalid(err, "the gzip data is cut short or damaged; get a whole copy of it");
    return mf_buf_add(out, data, len) < 0 ? mf_no_memory(err) : 1;
}
