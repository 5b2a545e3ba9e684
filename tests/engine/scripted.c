#include "scripted.h"

#include "base/limits.h"
#include "base/text.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

static struct {
    int listener;
    void (*serve)(int fd);
    pthread_mutex_t lock;
    struct rule {
        const char *part, *reply;
        size_t len;
    } rules[64];
    size_t count;
    char log[65536];
} server = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Takes one connection, and leaves the next to a new thread. */
static void *take_connection(void *unused)
{
    mf_auto_close int fd = accept4(server.listener, NULL, NULL, SOCK_CLOEXEC);
    pthread_t next;
    if (pthread_create(&next, NULL, take_connection, NULL) == 0)
        pthread_detach(next);
    server.serve(fd);
    return unused;
}

void listen_as_engine(void (*serve)(int fd))
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/scripted.sock", scratch());
    server.serve = serve;
    server.listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert(bind(server.listener, (struct sockaddr *)&address, sizeof address) == 0 &&
              listen(server.listener, 64) == 0);
    char host[sizeof address.sun_path + 8];
    snprintf(host, sizeof host, "unix://%s", address.sun_path);
    setenv("DOCKER_HOST", host, 1);
    pthread_t first;
    cr_assert(pthread_create(&first, NULL, take_connection, NULL) == 0);
    pthread_detach(first);
}

int read_request(mf_buf *out, int fd)
{
    char byte = 0;
    while (!mf_ends_with(mf_buf_text(out), "\r\n\r\n"))
        if (read(fd, &byte, 1) != 1 || mf_buf_add(out, &byte, 1) < 0)
            return -1;
    return 0;
}

static struct rule rule_for(char *request)
{
    struct rule found = {.reply = HTTP(404) "\r\n", .len = strlen(HTTP(404) "\r\n")};
    pthread_mutex_lock(&server.lock);
    size_t used = strlen(server.log);
    snprintf(server.log + used, sizeof server.log - used, "%s", request);
    request[strcspn(request, "\r")] = '\0';
    for (size_t i = 0; i < server.count; i++)
        if (strstr(request, server.rules[i].part))
            found = server.rules[i];
    pthread_mutex_unlock(&server.lock);
    return found;
}

static void follow_script(int fd)
{
    mf_auto_buf mf_buf request = MF_BUF(MF_MIB);
    if (read_request(&request, fd) < 0)
        return;
    struct rule rule = rule_for(request.data);
    for (size_t at = 0; at < rule.len;) {
        const char *pause = memchr(rule.reply + at, '\f', rule.len - at);
        size_t len = pause ? (size_t)(pause - rule.reply) - at : rule.len - at;
        send(fd, rule.reply + at, len, MSG_NOSIGNAL);
        at += len + 1;
        if (pause)
            usleep(100000);
    }
    /* Closing with the request's body unread would reset the connection. */
    shutdown(fd, SHUT_WR);
    for (char rest[4096]; read(fd, rest, sizeof rest) > 0;)
        continue;
}

void answer_bytes(const char *part, const char *reply, size_t len)
{
    if (!server.serve)
        listen_as_engine(follow_script);
    pthread_mutex_lock(&server.lock);
    cr_assert(server.count < MF_COUNT(server.rules));
    server.rules[server.count++] = (struct rule){part, reply, len};
    pthread_mutex_unlock(&server.lock);
}

void answer(const char *part, const char *reply)
{
    answer_bytes(part, reply, strlen(reply));
}

const char *requests(void)
{
    return server.log;
}
