#include "batch/settings.h"

#include "batch/digest.h"
#include "batch/runfile.h"

#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static void add_text(mf_digest *digest, const char *text)
{
    mf_digest_add(digest, text, strlen(text));
}

static int add_contents(mf_digest *digest, const char *path)
{
    mf_auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
    char block[65536];
    ssize_t got = -1;
    while (fd >= 0 && (got = read(fd, block, sizeof block)) > 0)
        mf_digest_add(digest, block, (size_t)got);
    return (int)got;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* What is not copied, and the results of runs, which change as they go. */
static bool ignored(const FTSENT *entry, const char *relative, const mf_run *run)
{
    if (mf_job_skips(run->defaults, AT_FDCWD, entry->fts_path, relative,
                     S_ISDIR(entry->fts_statp->st_mode)) != MF_SKIP_NOT)
        return true;
    char run_file[PATH_MAX];
    snprintf(run_file, sizeof run_file, "%s" MF_RUN_SUFFIX, entry->fts_path);
    return strstr(entry->fts_name, MF_RUN_SUFFIX) || mf_is_file(run->output, entry->fts_statp) ||
           access(run_file, F_OK) == 0;
}

static int add_source(mf_digest *digest, char *source, const mf_run *run, mf_error *err)
{
    FTS *tree =
        fts_open((char *[]){source, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
    if (!tree)
        return mf_invalid_errno(err, "cannot read %s", source);
    int status = 0;
    for (FTSENT *entry = NULL; status == 0 && (entry = fts_read(tree));) {
        const char *relative = entry->fts_path + strlen(source);
        relative += *relative == '/';
        if (entry->fts_level > 0 && entry->fts_info != FTS_NS && ignored(entry, relative, run)) {
            fts_set(tree, entry, FTS_SKIP);
            continue;
        }
        add_text(digest, relative);
        if (entry->fts_info == FTS_F && add_contents(digest, entry->fts_path) < 0)
            status = mf_invalid_errno(err, "cannot read %s", entry->fts_path);
    }
    fts_close(tree);
    return status;
}

static int set_files(json_object *out, const mf_run *run, mf_error *err)
{
    mf_digest digest = {0};
    for (size_t i = 0; i < run->defaults->input_count; i++) {
        const mf_input *input = &run->defaults->inputs[i];
        add_text(&digest, input->path);
        mf_digest_add(&digest, input->data.data, input->data.len);
        if (input->source && add_source(&digest, input->source, run, err) < 0)
            return -1;
    }
    if (*digest.hex)
        mf_json_set_string(out, "files", digest.hex);
    return 0;
}

static void set_text(json_object *out, const char *key, const char *text)
{
    if (text && *text)
        mf_json_set_string(out, key, text);
}

static void set_list(json_object *out, const char *key, const mf_strv *list)
{
    if (list->count > 0)
        mf_json_set(out, key, mf_json_new_strings(list));
}

int mf_settings_describe(json_object *out, const mf_run *run, mf_error *err)
{
    const mf_job *job = run->defaults;
    mf_json_set_string(out, "isolation", run->isolation == MF_FRESH ? "fresh" : "recycle");
    mf_json_set(out, "limits", mf_limits_to_json(&job->limits));
    set_text(out, "language", job->language);
    set_text(out, "image", job->image);
    set_text(out, "oci_runtime", job->oci_runtime);
    set_list(out, "pip", &job->pip);
    set_list(out, "allow_hosts", &job->allow_hosts);
    set_list(out, "args", &job->args);
    set_list(out, "collect", &job->collect);
    if (job->tolerance > 0)
        mf_json_set(out, "tolerance", json_object_new_double(job->tolerance));

    mf_digest environment = {0};
    for (size_t i = 0; i < job->env.count; i++)
        add_text(&environment, job->env.items[i]);
    set_text(out, "environment", environment.hex);
    mf_auto_strv mf_strv secrets = {0};
    for (size_t i = 0; i < job->secret_count; i++)
        if (mf_strv_add(&secrets, job->secrets[i].name) < 0)
            return mf_no_memory(err);
    set_list(out, "secrets", &secrets);

    mf_json_members(run->settings, member) {
        mf_json_set(out, member.key, json_object_get(member.val));
    }
    return set_files(out, run, err);
}
