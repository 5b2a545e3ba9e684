/* What a job can leave for the next. Files are removed; anything else condemns the container. */
#include "supervisor/supervisor.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/xattr.h>

#define SOCKSTAT "/proc/net/sockstat"

static int inode_flags(int fd)
{
    int flags = 0;
    return ioctl(fd, FS_IOC_GETFLAGS, &flags) < 0 ? 0 : flags;
}

int mounts_open(supervisor *self, mf_error *err)
{
    static const char *const paths[MOUNTS] = {MF_WORK_DIR, "/tmp", "/dev/shm", "/dev/mqueue"};
    for (int i = 0; i < MOUNTS; i++) {
        struct stat info = {0};
        int fd = open(paths[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fstat(fd, &info) < 0 && i != MOUNT_MQUEUE)
            return mf_fail_errno(err, "cannot open %s", paths[i]);
        self->mounts[i] = (mount_point){fd, info.st_mode & 07777, inode_flags(fd)};
    }
    self->own_sockets = read_figure(SOCKSTAT, "sockets: used ", 10);
    return 0;
}

/* Removes what it can from a directory. Returns 0 if it is empty, -1 on failure, and 1 with *inner
 * open if a directory in it must be emptied first. */
static int clear_level(int fd, int *inner)
{
    _Alignas(struct dirent64) char block[4096];
    ssize_t len = 0;
    bool removed = false;
    lseek(fd, 0, SEEK_SET);
    while ((len = getdents64(fd, block, sizeof block)) > 0 || (len == 0 && removed)) {
        /* Only a whole pass that finds nothing proves it empty. */
        if (len == 0) {
            removed = false;
            lseek(fd, 0, SEEK_SET);
        }
        for (ssize_t at = 0; at < len; at += ((struct dirent64 *)(block + at))->d_reclen) {
            const char *name = ((struct dirent64 *)(block + at))->d_name;
            if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
                continue;
            removed = unlinkat(fd, name, 0) == 0 || unlinkat(fd, name, AT_REMOVEDIR) == 0;
            if (removed)
                continue;
            if (errno != ENOTEMPTY || fchmodat(fd, name, S_IRWXU, 0) < 0)
                return -1;
            *inner = openat(fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
            return *inner < 0 ? -1 : 1;
        }
    }
    return len < 0 ? -1 : 0;
}

/* With one descriptor and no recursion, so that no depth is too great. */
static bool empty_tree(int root)
{
    mf_auto_close int current = -1;
    for (size_t depth = 0;;) {
        int next = -1;
        int rc = clear_level(depth ? current : root, &next);
        if (rc < 0 || (rc == 0 && depth == 0))
            return rc == 0;
        if (rc == 0)
            next = openat(current, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        depth = rc ? depth + 1 : depth - 1;
        mf_close(&current);
        current = next;
    }
}

static bool remove_attributes(int fd)
{
    char names[4096];
    ssize_t len = flistxattr(fd, names, sizeof names);
    if (len < 0)
        return errno == ENOTSUP;
    /* A security module's label was there before the job, which cannot change it. */
    for (const char *name = names; name < names + len; name += strlen(name) + 1)
        if (strncmp(name, "security.", 9) != 0 && fremovexattr(fd, name) < 0)
            return false;
    return true;
}

static bool restore(const mount_point *mount)
{
    struct stat info;
    if (mount->fd < 0)
        return true;
    if (fstat(mount->fd, &info) < 0 ||
        ((info.st_mode & 07777) != mount->mode && fchmod(mount->fd, mount->mode) < 0))
        return false;
    return remove_attributes(mount->fd) && empty_tree(mount->fd) &&
           inode_flags(mount->fd) == mount->flags && futimens(mount->fd, NULL) == 0;
}

/* Whether a control call counts no object. One that the kernel or the profile refuses can't be
 * used to make any. */
static bool no_ipc_objects(void)
{
    struct shm_info memory = {0};
    struct msginfo queues = {0};
    struct seminfo semaphores = {0};
    shmctl(0, SHM_INFO, (struct shmid_ds *)&memory);
    msgctl(0, MSG_INFO, (struct msqid_ds *)&queues);
    semctl(0, 0, SEM_INFO, &semaphores);
    return !memory.used_ids && !queues.msgpool && !semaphores.semusz;
}

/* A socket outlives its process while it has data to send, is in flight, or is in TIME_WAIT. */
static bool no_sockets(const supervisor *self)
{
    int64_t expected = self->own_sockets + (self->all.resident.pid ? 2 : 0);
    int64_t used = read_figure(SOCKSTAT, "sockets: used ", 10);
    return used >= 0 && used <= expected && read_figure(SOCKSTAT, " tw ", 10) == 0;
}

bool reset(supervisor *self)
{
    /* Anyone may set a device's times to the present, which would tell the next job when. */
    static const char *const devices[] = {"/dev/null",    "/dev/zero", "/dev/full", "/dev/random",
                                          "/dev/urandom", "/dev/tty",  "/dev/ptmx"};
    for (size_t i = 0; i < MF_COUNT(devices); i++)
        utimensat(AT_FDCWD, devices[i], NULL, 0);
    for (int i = 0; i < MOUNTS; i++)
        if (!restore(&self->mounts[i]))
            return false;
    bool alone = cgroup_read(&self->group, COUNT_PROCESSES) == (self->all.resident.pid ? 2 : 1);
    return alone && !self->secret_count && no_ipc_objects() && no_sockets(self);
}
