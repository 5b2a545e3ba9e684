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

/* A job that forced a collision would only keep back a file of its own. */
static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

static uint64_t mark_of(const walk *state, const struct stat *info)
{
    const int64_t figures[] = {(int64_t)info->st_ino, info->st_size, info->st_mode,
                               nanoseconds(info->st_mtim), nanoseconds(info->st_ctim)};
    uint64_t hash = 1;
    for (size_t i = 0; i < state->path.len; i++)
        hash = mix(hash, (unsigned char)state->path.data[i]);
    for (size_t i = 0; i < MF_COUNT(figures); i++)
        hash = mix(hash, (uint64_t)figures[i]);
    return hash;
}

/* Mixes a file's bytes into its mark. False if they cannot be read. */
static bool mark_bytes(uint64_t *mark, int dir, const char *name)
{
    mf_auto_close int fd = openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    uint64_t lanes[4] = {0};
    uint64_t block[2048][MF_COUNT(lanes)];
    ssize_t got = 0;
    while ((got = read(fd, block, sizeof block)) > 0) {
        size_t rows = ((size_t)got + sizeof *block - 1) / sizeof *block;
        memset((char *)block + got, 0, rows * sizeof *block - (size_t)got);
        for (size_t row = 0; row < rows; row++)
            for (size_t i = 0; i < MF_COUNT(lanes); i++)
                lanes[i] = mix(lanes[i], block[row][i]);
    }
    for (size_t i = 0; i < MF_COUNT(lanes); i++)
        *mark = mix(*mark, lanes[i]);
    return got == 0;
}

static int compare_marks(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(uint64_t));
}

static bool selected(const walk *state)
{
    mf_json_each(state->globs, glob) {
        if (fnmatch(json_object_get_string(glob), state->path.data, 0) == 0)
            return true;
    }
    return false;
}

static void add_mark(walk *state, uint64_t mark)
{
    uint64_t *slot = MF_PUSH(state->taking->marks, state->taking->count);
    state->over |= !slot;
    if (slot)
        *slot = mark;
}

/*
 * tmpfs changes no time for a write through mmap, so a file that may be sent is known by its bytes
 * too. The inverse of its plain mark says so.
 */
static void note_file(walk *state, int dir, const char *name, const struct stat *info)
{
    uint64_t plain = mark_of(state, info);
    uint64_t mark = plain;
    if (S_ISREG(info->st_mode) && info->st_size <= state->bytes_left && selected(state) &&
        mark_bytes(&mark, dir, name)) {
        state->bytes_left -= info->st_size;
        add_mark(state, ~plain);
        add_mark(state, mark);
    } else {
        add_mark(state, plain);
    }
    if (info->st_mtim.tv_nsec)
        state->newest_ns = MF_MAX(state->newest_ns, nanoseconds(info->st_mtim));
}

int snapshot_take(snapshot *out, int root, json_object *request)
{
    walk state = {.visit = note_file,
                  .taking = out,
                  .globs = mf_json_get(request, "globs"),
                  .bytes_left = mf_json_int(request, "max_bytes", 0)};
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

static bool has_mark(const snapshot *before, uint64_t mark)
{
    return before && before->count &&
           bsearch(&mark, before->marks, before->count, sizeof mark, compare_marks);
}

static bool unchanged(const walk *state, int dir, const char *name, const struct stat *info)
{
    uint64_t mark = mark_of(state, info);
    return (!has_mark(state->before, ~mark) || mark_bytes(&mark, dir, name)) &&
           has_mark(state->before, mark);
}

static void send_file(walk *state, int dir, const char *name, const struct stat *info)
{
    if (unchanged(state, dir, name, info))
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
        ssize_t got = left >= (int64_t)MF_FRAME_DATA
                          ? link_send_pages(link, fd)
                          : mf_wire_put_from(&link->wire, MF_FRAME_FILE_DATA, 0, fd, (size_t)left);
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
