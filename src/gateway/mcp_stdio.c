#include "gateway/mcp_stdio.h"

#include "base/io.h"
#include "gateway/parse.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#define READ_SIZE (64 * MF_KIB)
#define MAX_RUNNING 256
/* How long calls may go on after a client has closed the input. */
#define GRACE_MS 5000

typedef struct {
    mf_mcp *mcp;
    const mf_caller *caller;
    const mf_cancel *stop;
    int output;
    pthread_mutex_t writing;
    const char *version;
    bool skipping; /* the rest of a line that was too long */

    int finished; /* an event descriptor, which each task adds to as it ends */
    size_t running;
    LIST_HEAD(, task) tasks;
} server;

typedef struct task {
    LIST_ENTRY(task) link;
    server *server;
    pthread_t thread;
    mf_exchange exchange;
    _Atomic bool done;
} task;

/* A failed write is not reported: the client is gone, and the input is about to end. */
static void send_reply(server *self, json_object *reply)
{
    size_t len = 0;
    const char *text = reply ? mf_json_text(reply, &len) : NULL;
    mf_auto_buf mf_buf line = MF_BUF(len + 1);
    if (text && mf_buf_add(&line, text, len) == 0 && mf_buf_puts(&line, "\n") == 0) {
        pthread_mutex_lock(&self->writing);
        mf_write_all(self->output, line.data, line.len);
        pthread_mutex_unlock(&self->writing);
    }
    json_object_put(reply);
}

static void *run_task(void *argument)
{
    task *self = argument;
    send_reply(self->server, mf_mcp_answer(self->server->mcp, &self->exchange));
    self->done = true;
    eventfd_write(self->server->finished, 1);
    return NULL;
}

static void reap(server *self)
{
    eventfd_t count = 0;
    eventfd_read(self->finished, &count);
    for (task *each = LIST_FIRST(&self->tasks), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (!each->done)
            continue;
        pthread_join(each->thread, NULL);
        LIST_REMOVE(each, link);
        free(each);
        self->running--;
    }
}

static void wait_for_tasks(server *self, size_t most, int64_t deadline_ms, const mf_cancel *stop)
{
    while (self->running > most && mf_wait(self->finished, POLLIN, deadline_ms, stop, NULL) > 0)
        reap(self);
}

static int take_line(server *self, const char *line, size_t len, mf_error *err)
{
    if (strspn(line, " \t\r") >= len)
        return 0;
    mf_auto_free task *new_task = calloc(1, sizeof *new_task);
    if (!new_task)
        return mf_no_memory(err);
    mf_exchange *exchange = &new_task->exchange;
    new_task->server = self;
    *exchange = (mf_exchange){.caller = self->caller, .channel = "stdio", .version = self->version};
    if (mf_mcp_receive(self->mcp, exchange, line, len) &&
        pthread_create(&new_task->thread, NULL, run_task, new_task) == 0) {
        task *started = mf_steal(&new_task);
        LIST_INSERT_HEAD(&self->tasks, started, link);
        self->running++;
        wait_for_tasks(self, MAX_RUNNING, MF_NEVER, self->stop);
        return 0;
    }
    send_reply(self, mf_mcp_answer(self->mcp, exchange));
    if (exchange->agreed)
        self->version = exchange->agreed;
    return 0;
}

/* The bytes before `from` are known to hold no newline. */
static int take_lines(server *self, mf_buf *pending, size_t from, mf_error *err)
{
    size_t start = 0;
    for (const char *end; (end = memchr(pending->data + from, '\n', pending->len - from));) {
        size_t at = (size_t)(end - pending->data);
        if (mf_cancel_raised(self->stop))
            return 0;
        if (!self->skipping && take_line(self, pending->data + start, at - start, err) < 0)
            return -1;
        self->skipping = false;
        start = from = at + 1;
    }
    if (!self->skipping && pending->len - start > MF_MAX_REQUEST) {
        self->skipping = true;
        send_reply(self, mf_mcp_error(NULL, MF_RPC_INVALID_REQUEST, "a message may be at most %s",
                                      mf_format_size(MF_MAX_REQUEST).text));
    }
    if (self->skipping || start)
        mf_buf_drop(pending, self->skipping ? pending->len : start);
    return 0;
}

static int read_messages(server *self, int input, mf_error *err)
{
    mf_auto_buf mf_buf pending = MF_BUF(MF_MAX_REQUEST + READ_SIZE);
    while (mf_wait(input, POLLIN, MF_NEVER, self->stop, NULL) > 0) {
        char *room = mf_buf_room(&pending, READ_SIZE);
        if (!room)
            return mf_no_memory(err);
        ssize_t got = read(input, room, READ_SIZE);
        if (got < 0 && errno != EINTR && errno != EAGAIN)
            return mf_fail_errno(err, "cannot read standard input");
        size_t from = pending.len;
        mf_buf_grew(&pending, (size_t)MF_MAX(got, 0));
        if (got == 0)
            return self->skipping ? 0 : take_line(self, pending.data, pending.len, err);
        if (take_lines(self, &pending, from, err) < 0)
            return -1;
        reap(self);
    }
    return 0;
}

static bool hung_up(int fd)
{
    return mf_wait(fd, 0, 0, NULL, NULL) > 0;
}

/* Input that is whole before any of it is read, as with `echo ... |`, ends with no wish to stop. */
static bool is_script(int input)
{
    struct stat info;
    return hung_up(input) || (fstat(input, &info) == 0 && S_ISREG(info.st_mode));
}

int mf_mcp_serve_stdio(mf_gate *gate, const mf_caller *caller, int input, int output,
                       const mf_cancel *stop, mf_error *err)
{
    mf_auto_close int finished = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (finished < 0)
        return mf_fail_errno(err, "cannot make an event descriptor");
    server self = {.caller = caller,
                   .stop = stop,
                   .output = output,
                   .writing = PTHREAD_MUTEX_INITIALIZER,
                   .finished = finished};
    if (mf_mcp_open(&self.mcp, gate, err) < 0)
        return -1;
    bool script = is_script(input);
    int status = read_messages(&self, input, err);
    if (!hung_up(output))
        wait_for_tasks(&self, 0, script ? MF_NEVER : mf_now_ms() + GRACE_MS, stop);
    mf_mcp_cancel_all(self.mcp);
    wait_for_tasks(&self, 0, MF_NEVER, NULL);
    mf_mcp_close(self.mcp);
    return status;
}
