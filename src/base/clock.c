#include "base/clock.h"

#include "base/cleanup.h"

#include <errno.h>
#include <limits.h>
#include <sys/eventfd.h>
#include <time.h>

int64_t mf_now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t mf_now_ms(void)
{
    return mf_now_us() / 1000;
}

int mf_cancel_init(mf_cancel *cancel, mf_error *err)
{
    cancel->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return cancel->fd < 0 ? mf_fail_errno(err, "cannot make an event descriptor") : 0;
}

void mf_cancel_close(mf_cancel *cancel)
{
    mf_close(&cancel->fd);
}

void mf_cancel_raise(const mf_cancel *cancel)
{
    int saved = errno;
    if (cancel)
        eventfd_write(cancel->fd, 1);
    errno = saved;
}

bool mf_cancel_raised(const mf_cancel *cancel)
{
    return cancel && mf_wait(cancel->fd, POLLIN, 0, NULL, NULL) > 0;
}

int mf_cancel_fd(const mf_cancel *cancel)
{
    return cancel ? cancel->fd : -1;
}

int mf_poll(struct pollfd *fds, size_t count, int64_t deadline_ms)
{
    for (;;) {
        int64_t left = MF_MAX(deadline_ms - mf_now_ms(), 0);
        int ready = poll(fds, count, left > INT_MAX ? -1 : (int)left);
        if (ready >= 0 || errno != EINTR)
            return ready;
    }
}

int mf_wait(int fd, short events, int64_t deadline_ms, const mf_cancel *cancel, mf_error *err)
{
    struct pollfd fds[] = {{.fd = fd, .events = events},
                           {.fd = mf_cancel_fd(cancel), .events = POLLIN}};
    int ready = mf_poll(fds, MF_COUNT(fds), deadline_ms);
    if (ready < 0)
        return mf_fail_errno(err, "poll");
    return fds[1].revents ? mf_cancelled(err) : ready;
}
