#include "egress/attempts.h"

#include <string.h>

static bool alike(const mf_attempt *a, const mf_attempt *b)
{
    return a->port == b->port && a->refused == b->refused && strcasecmp(a->host, b->host) == 0;
}

static mf_attempt *row_for(mf_attempts *attempts, const mf_attempt *attempt)
{
    for (size_t i = attempts->count; attempts->count >= MF_ATTEMPT_ROWS && i-- > 0;)
        if (alike(&attempts->rows[i], attempt))
            return &attempts->rows[i];
    /* The last rows are for allowed hosts, so that a flood of refusals cannot hide where data went.
     */
    size_t most = attempt->refused ? MF_ATTEMPT_ROWS * 3 / 2 : MF_ATTEMPT_ROWS * 2;
    mf_attempt *row = attempts->count < most ? MF_PUSH(attempts->rows, attempts->count) : NULL;
    if (row) {
        *row = *attempt;
        row->sent = row->received = row->count = 0;
        return row;
    }
    row = &attempts->rest[attempt->refused];
    if (!row->count)
        *row = (mf_attempt){.refused = attempt->refused, .reason = "too many hosts to list"};
    return row;
}

void mf_attempts_add(mf_attempts *attempts, const mf_attempt *attempt)
{
    pthread_mutex_lock(&attempts->lock);
    mf_attempt *row = row_for(attempts, attempt);
    row->sent += attempt->sent;
    row->received += attempt->received;
    row->count++;
    pthread_mutex_unlock(&attempts->lock);
}

static void push_row(json_object *list, const mf_attempt *row)
{
    json_object *object = mf_json_push(list, json_object_new_object());
    mf_json_set_string(object, "host", *row->host ? row->host : NULL);
    mf_json_set(object, "port", row->port ? json_object_new_int(row->port) : NULL);
    mf_json_set_string(object, "decision", row->refused ? "refused" : "allowed");
    mf_json_set_string(object, "reason", *row->reason ? row->reason : NULL);
    mf_json_set_int(object, "bytes", row->sent + row->received);
    mf_json_set_int(object, "bytes_sent", row->sent);
    mf_json_set_int(object, "bytes_received", row->received);
    mf_json_set_int(object, "count", row->count);
}

static int by_start(const void *left, const void *right)
{
    const mf_attempt *a = left, *b = right;
    return (a->started_us > b->started_us) - (a->started_us < b->started_us);
}

json_object *mf_attempts_finish(mf_attempts *attempts)
{
    json_object *list = json_object_new_array();
    if (attempts->count)
        qsort(attempts->rows, attempts->count, sizeof *attempts->rows, by_start);
    for (size_t i = 0; i < attempts->count; i++)
        push_row(list, &attempts->rows[i]);
    for (size_t i = 0; i < MF_COUNT(attempts->rest); i++)
        if (attempts->rest[i].count)
            push_row(list, &attempts->rest[i]);
    free(attempts->rows);
    pthread_mutex_destroy(&attempts->lock);
    return list;
}
