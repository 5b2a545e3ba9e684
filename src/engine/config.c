#include "engine/config.h"

#include "base/io.h"
#include "base/limits.h"
#include "base/text.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>

const char *mf_docker_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

char *mf_docker_config_path(const char *name)
{
    char *path = NULL;
    const char *folder = mf_docker_variable("DOCKER_CONFIG");
    if (folder)
        return asprintf(&path, "%s/%s", folder, name) < 0 ? NULL : path;
    const char *home = mf_docker_variable("HOME");
    struct passwd entry;
    struct passwd *found = NULL;
    char strings[4096];
    if (!home && getpwuid_r(getuid(), &entry, strings, sizeof strings, &found) == 0 && found)
        home = found->pw_dir;
    return asprintf(&path, "%s/.docker/%s", home ? home : "", name) < 0 ? NULL : path;
}

int mf_docker_config_read(json_object **out, const char *name, mf_error *err)
{
    *out = NULL;
    mf_auto_free char *path = mf_docker_config_path(name);
    if (!path)
        return mf_no_memory(err);
    mf_auto_buf mf_buf bytes = MF_BUF(16 * MF_MIB);
    /* After su, HOME often names a folder that is closed to us. The docker command goes on too. */
    if (mf_read_file(&bytes, path, err) < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == EACCES ? 0 : -1;
    mf_buf_drop(&bytes, mf_utf8_mark(bytes.data, bytes.len));
    if (strspn(mf_buf_text(&bytes), " \t\r\n") == bytes.len)
        return 0;
    return mf_json_parse(out, bytes.data, bytes.len, err) < 0 ? mf_context(err, "%s", path) : 0;
}
