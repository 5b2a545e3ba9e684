#include "engine/tunnel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

int mf_tunnel_listen(mf_tunnel *tunnel)
{
    mf_tunnel_close(tunnel);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t len = strlen(tunnel->name);
    memcpy(address.sun_path + 1, tunnel->name, len);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + len);
    mf_auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    tunnel->listener = mf_steal_fd(&fd);
    tunnel->listening = true;
    return 0;
}

/* Anyone may connect to an abstract socket, and the engine is as good as root. */
static bool is_this_process(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == getpid();
}

int mf_tunnel_accept(mf_tunnel *tunnel, char *const argv[])
{
    while (tunnel->listening) {
        mf_auto_close int fd = accept4(tunnel->listener, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0)
            return errno == EAGAIN ? 0 : -1;
        if (is_this_process(fd)) {
            mf_tunnel_close(tunnel);
            return mf_child_start(&tunnel->ssh, argv, fd);
        }
    }
    return 0;
}

void mf_tunnel_close(mf_tunnel *tunnel)
{
    if (tunnel->listening)
        close(tunnel->listener);
    tunnel->listening = false;
    mf_child_end(&tunnel->ssh);
}
