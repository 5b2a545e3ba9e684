/* Files on their way out. No process of the job's runs meanwhile, so nothing changes underfoot. */
#include "supervisor/supervisor.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <time.h>

typedef struct walk {
    /* Gets everything but directories, and a directory that cannot be entered. */
    void (*visit)(struct walk *walk, int dir, const char *name, const struct stat *info);
    mf_buf path;
    bool over;

    snapshot *taking;
    int64_t newest_ns;

    host_link *link;
    const snapshot *before; /* NULL: every file counts as changed */
    json_object *globs;
    bool names_only;
    int64_t bytes_left, files_left, behind;
} walk;

/* The job owns its files and so does the supervisor, which may lend itself the right to read. */
static int open_anyway(int dir, const char *name, const struct stat *info)
{
    const int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    mode_t needed = S_ISDIR(info->st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    if ((info->st_mode & needed) != needed &&
        fchmodat(dir, name, (info->st_mode | needed) & 07777, 0) < 0)
        return -1;
    return openat(dir, name, flags);
}

static void walk_directory(walk *state, int fd, int depth)
{
    DIR *dir = fdopendir(fd);
    if (!dir) {
        close(fd);
        return;
    }
    size_t base = state->path.len;
    for (const struct dirent *entry; !state->over && (entry = readdir(dir));) {
        const char *name = entry->d_name;
        struct stat info;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
            fstatat(fd, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        mf_buf_puts(&state->path, name);
        bool enter = S_ISDIR(info.st_mode) && depth < MF_MAX_DEPTH &&
                     state->path.len + 1 + NAME_MAX <= MF_MAX_PATH;
        int child = enter ? open_anyway(fd, name, &info) : -1;
        if (child >= 0) {
            mf_buf_puts(&state->path, "/");
            walk_directory(state, child, depth + 1);
        } else {
            state->visit(state, fd, name, &info);
        }
        mf_buf_cut(&state->path, base);
    }
    closedir(dir);
}

static void walk_root(walk *state, int root)
{
    struct stat info;
    state->path = MF_BUF(MF_MAX_PATH);
    if (fstat(root, &info) == 0 && (info.st_mode & S_IRWXU) != S_IRWXU)
        fchmod(root, info.st_mode | S_IRWXU);
    if (mf_buf_room(&state->path, MF_MAX_PATH))
        walk_directory(state, openat(root, ".", O_RDONLY | O_CLOEXEC), 0);
    mf_buf_free(&state->path);
}

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

/* FNV-1a. A job that forced a collision would only keep back a file of its own. */
static uint64_t mark_of(const walk *state, const struct stat *info)
{
    const int64_t figures[] = {(int64_t)info->st_ino, info->st_size, info->st_mode,
                               nanoseconds(info->st_mtim), nanoseconds(info->st_ctim)};
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < state->path.len; i++)
        hash = (hash ^ (unsigned char)state->path.data[i]) * 0x100000001b3;
    for (size_t i = 0; i < MF_COUNT(figures); i++)
        hash = (hash ^ (uint64_t)figures[i]) * 0x100000001b3;
    return hash;
}

static int compare_marks(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(uint64_t));
}

static void note_file(walk *state, int dir, const char *name, const struct stat *info)
{
    (void)dir;
    (void)name;
    uint64_t *mark = MF_PUSH(state->taking->marks, state->taking->count);
    state->over = !mark;
    if (mark)
        *mark = mark_of(state, info);
    if (info->st_mtim.tv_nsec)
        state->newest_ns = MF_MAX(state->newest_ns, nanoseconds(info->st_mtim));
}

int snapshot_take(snapshot *out, int root)
{
    walk state = {.visit = note_file, .taking = out};
    walk_root(&state, root);
    if (out->count)
        qsort(out->marks, out->count, sizeof *out->marks, compare_marks);
    /* Files take their times from a clock that ticks every few milliseconds. A change in the same
     * tick as the last call's would go unseen. (Unpacked files have whole seconds.) */
    struct timespec now;
    for (int i = 0; i < 10 && clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0 &&
                    nanoseconds(now) == state.newest_ns;
         i++)
        usleep(1000);
    return state.over ? -1 : 0;
}

static bool selected(const walk *state)
{
    mf_json_each(state->globs, glob) {
        if (fnmatch(json_object_get_string(glob), state->path.data, 0) == 0)
            return true;
    }
    return false;
}

static mf_file_fate fate_of(const walk *state, const struct stat *info)
{
    if (state->files_left == 0)
        return MF_FILE_TOO_MANY;
    if (S_ISDIR(info->st_mode))
        return MF_FILE_TOO_DEEP;
    if (!S_ISREG(info->st_mode))
        return MF_FILE_SPECIAL;
    return !state->names_only && info->st_size > state->bytes_left ? MF_FILE_TOO_BIG : MF_FILE_SENT;
}

static void send_file(walk *state, int dir, const char *name, const struct stat *info)
{
    uint64_t mark = mark_of(state, info);
    const snapshot *before = state->before;
    if (before && before->count &&
        bsearch(&mark, before->marks, before->count, sizeof mark, compare_marks))
        return;
    if (!selected(state)) {
        state->behind++;
        return;
    }
    mf_wire_file file = {info->st_size, info->st_mode & 0777, fate_of(state, info)};
    bool with_bytes = file.fate == MF_FILE_SENT && !state->names_only;
    mf_auto_close int fd = with_bytes ? open_anyway(dir, name, info) : -1;
    if (with_bytes && fd < 0)
        file.fate = MF_FILE_UNREADABLE;

    host_link *link = state->link;
    char payload[sizeof file + MF_MAX_PATH];
    memcpy(payload, &file, sizeof file);
    memcpy(payload + sizeof file, state->path.data, state->path.len);
    mf_wire_put(&link->wire, MF_FRAME_FILE, 0, payload, sizeof file + state->path.len);
    state->files_left--;
    link_make_room(link);
    for (int64_t left = fd < 0 ? 0 : file.size; left > 0 && !link->lost;) {
        ssize_t got = mf_wire_put_from(&link->wire, MF_FRAME_FILE_DATA, 0, fd, (size_t)left);
        if (got <= 0)
            break; /* the host notices the short file */
        left -= got;
        state->bytes_left -= got;
        link_make_room(link);
    }
    state->over = link->lost || file.fate == MF_FILE_TOO_MANY;
}

int64_t collect(host_link *link, int root, json_object *request, const snapshot *before)
{
    walk state = {.visit = send_file,
                  .link = link,
                  .before = before,
                  .globs = mf_json_get(request, "globs"),
                  .names_only = mf_json_bool(request, "names_only"),
                  .bytes_left = mf_json_int(request, "max_bytes", 0),
                  .files_left = MF_MAX_FILES};
    walk_root(&state, root);
    return state.behind;
}
