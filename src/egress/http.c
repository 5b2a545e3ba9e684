#include "egress/http.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define SCHEME "http://"
#define TOKEN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~"

int mf_http_init(mf_http *message)
{
    *message = (mf_http){.start = MF_BUF(MF_HTTP_MAX_HEAD),
                         .fields = MF_BUF(MF_HTTP_MAX_HEAD),
                         .host = MF_BUF((size_t)2 * MF_HOST_SIZE)};
    /* Whole from the start, since growing would leave copies that nothing wipes. */
    bool ready = mf_buf_room(&message->start, message->start.max) &&
                 mf_buf_room(&message->fields, message->fields.max) &&
                 mf_buf_room(&message->host, message->host.max);
    return ready ? 0 : -1;
}

void mf_http_free(mf_http *message)
{
    mf_buf_wipe(&message->start);
    mf_buf_wipe(&message->fields);
    mf_buf_wipe(&message->host);
}

void mf_http_begin(mf_http *message, enum http_parser_type type)
{
    *message = (mf_http){.start = message->start, .fields = message->fields, .host = message->host};
    mf_buf_cut(&message->start, 0);
    mf_buf_cut(&message->fields, 0);
    mf_buf_cut(&message->host, 0);
    http_parser_init(&message->parser, type);
}

static int reject(mf_http *message, const char *problem)
{
    message->problem = problem;
    return -1;
}

static int collect(mf_http *message, mf_buf *buf, const char *data, size_t len)
{
    for (size_t i = 0; i < len; i++)
        if ((unsigned char)data[i] < ' ' && data[i] != '\t')
            return reject(message, "its head holds a control character");
    return mf_buf_add(buf, data, len) < 0 ? reject(message, "its head is over 32 KiB") : 0;
}

static bool is_field(const char *line, const char *name)
{
    return strncasecmp(line, name, strlen(name)) == 0 && line[strlen(name)] == ':';
}

/* Fields about one hop, or about framing, which we write ourselves. */
static bool is_dropped(const char *line)
{
    static const char *const names[] = {
        "connection",          "content-length",   "host", "keep-alive",
        "proxy-authorization", "proxy-connection", "te",   "trailer",
        "transfer-encoding",   "upgrade"};
    for (size_t i = 0; i < MF_COUNT(names); i++)
        if (is_field(line, names[i]))
            return true;
    return false;
}

static int note_field(mf_http *message, const char *line, const char *value)
{
    if (is_field(line, "host") && message->parser.type == HTTP_REQUEST) {
        if (message->has_host || mf_buf_puts(&message->host, value) < 0)
            return reject(message, "it needs one Host field, of ordinary length");
        message->has_host = true;
    } else if (is_field(line, "transfer-encoding")) {
        if (message->chunked || strcasecmp(value, "chunked") != 0)
            return reject(message, "its Transfer-Encoding is not just chunked");
        message->chunked = true;
    } else if (is_field(line, "upgrade")) {
        /* Any other protocol, such as h2c, could go on to name another host. */
        message->websocket = strcasecmp(value, "websocket") == 0;
    }
    return 0;
}

static int end_field(mf_http *message)
{
    mf_buf *fields = &message->fields;
    if (!message->in_value)
        return 0;
    message->in_value = false;
    while (strchr(" \t", fields->data[fields->len - 1]))
        mf_buf_cut(fields, fields->len - 1);
    const char *line = fields->data + message->field_start;
    const char *colon = line + strspn(line, TOKEN);
    if (colon == line || *colon != ':')
        return reject(message, "a field's name is malformed");
    if (note_field(message, line, colon + 1 + strspn(colon + 1, " \t")) < 0)
        return -1;
    if (is_dropped(line))
        mf_buf_cut(fields, message->field_start);
    else if (mf_buf_puts(fields, "\r\n") < 0)
        return reject(message, "its head is over 32 KiB");
    message->field_start = fields->len;
    return 0;
}

static int on_start(http_parser *parser, const char *data, size_t len)
{
    mf_http *message = parser->data;
    return collect(message, &message->start, data, len);
}

static int on_name(http_parser *parser, const char *data, size_t len)
{
    mf_http *message = parser->data;
    if (message->stage != MF_HTTP_HEAD)
        return 0; /* trailers are dropped */
    return end_field(message) < 0 ? -1 : collect(message, &message->fields, data, len);
}

static int on_value(http_parser *parser, const char *data, size_t len)
{
    mf_http *message = parser->data;
    if (message->stage != MF_HTTP_HEAD)
        return 0;
    if (!message->in_value && collect(message, &message->fields, ": ", 2) < 0)
        return -1;
    message->in_value = true;
    return collect(message, &message->fields, data, len);
}

static int on_head(http_parser *parser)
{
    mf_http *message = parser->data;
    if (end_field(message) < 0)
        return -1;
    message->sized = parser->flags & F_CONTENTLENGTH;
    message->length = parser->content_length;
    if (parser->http_major != 1 || parser->http_minor > 1)
        return reject(message, "it is not HTTP/1.0 or HTTP/1.1");
    if (message->chunked != !!(parser->flags & F_CHUNKED) ||
        (message->chunked && (message->sized || parser->http_minor == 0)))
        return reject(message, "its length is ambiguous");

    if (parser->type == HTTP_REQUEST) {
        message->keep_alive = http_should_keep_alive(parser);
    } else {
        unsigned status = parser->status_code;
        message->bodiless |= status < 200 || status == 204 || status == 304;
        message->keep_alive = message->bodiless || message->sized || message->chunked;
    }
    message->stage = MF_HTTP_BODY;
    http_parser_pause(parser, 1);
    return message->bodiless;
}

static int on_body(http_parser *parser, const char *data, size_t len)
{
    mf_http *message = parser->data;
    if (!message->chunked || !len)
        return mf_buf_add(message->body, data, len);
    char size[24];
    snprintf(size, sizeof size, "%zx\r\n", len);
    mf_buf_puts(message->body, size);
    mf_buf_add(message->body, data, len);
    return mf_buf_puts(message->body, "\r\n");
}

static int on_end(http_parser *parser)
{
    mf_http *message = parser->data;
    message->stage = MF_HTTP_DONE;
    http_parser_pause(parser, 1);
    return message->chunked && !message->bodiless ? mf_buf_puts(message->body, "0\r\n\r\n") : 0;
}

ssize_t mf_http_feed(mf_http *message, mf_buf *body, const char *data, size_t len, mf_error *err)
{
    static const http_parser_settings callbacks = {.on_url = on_start,
                                                   .on_status = on_start,
                                                   .on_header_field = on_name,
                                                   .on_header_value = on_value,
                                                   .on_headers_complete = on_head,
                                                   .on_body = on_body,
                                                   .on_message_complete = on_end};
    http_parser *parser = &message->parser;
    parser->data = message;
    message->body = body;
    size_t taken = http_parser_execute(parser, &callbacks, data, len);
    if (parser->http_errno == HPE_PAUSED)
        http_parser_pause(parser, 0);
    if (parser->http_errno != HPE_OK && !message->problem)
        message->problem = http_errno_description(HTTP_PARSER_ERRNO(parser));
    if (!len && message->stage != MF_HTTP_DONE)
        message->problem = "it was cut short";
    if (message->problem)
        return mf_invalid(err, "bad HTTP %s: %s",
                          parser->type == HTTP_REQUEST ? "request" : "response", message->problem);
    return len ? (ssize_t)taken : 0;
}

int mf_http_sniff(const char *data, size_t len)
{
    static const http_parser_settings none;
    const size_t enough = 16; /* for the longest method */
    http_parser parser;
    http_parser_init(&parser, HTTP_REQUEST);
    http_parser_execute(&parser, &none, data, MF_MIN(len, enough));
    if (parser.http_errno != HPE_OK)
        return 0;
    return len >= enough ? 1 : -1;
}

/* The authority of an absolute URL, which ends where *path starts; empty for any other target. */
static const char *split_url(const char **path, const mf_http *request)
{
    const char *url = request->start.data;
    if (strncasecmp(url, SCHEME, strlen(SCHEME)) != 0)
        return *path = url;
    url += strlen(SCHEME);
    *path = url + strcspn(url, "/?#");
    return url;
}

int mf_http_destination(mf_target *out, const mf_http *request, const mf_target *tunnel,
                        mf_error *err)
{
    const char *path;
    const char *authority = split_url(&path, request);
    if (request->parser.method == HTTP_CONNECT) {
        if (tunnel || request->chunked || (request->sized && request->length))
            return mf_invalid(err, "a CONNECT cannot have a body or come through another");
        if (!mf_target_parse(out, request->start.data, request->start.len) || !out->port)
            return mf_invalid(err, "a CONNECT needs HOST:PORT");
    } else if (authority != path) {
        if (!mf_target_parse(out, authority, (size_t)(path - authority)))
            return mf_invalid(err, "the URL's host is not a name or an address");
        out->port = out->port ? out->port : 80;
    } else if (tunnel && request->has_host && (*path == '/' || *path == '*')) {
        *out = *tunnel;
    } else {
        return mf_invalid(err, tunnel ? "a request needs a path and a Host field"
                                      : "this is a proxy: it takes an http:// URL, or CONNECT");
    }
    return 0;
}

static int end_head(mf_buf *out, const mf_http *message, const char *connection)
{
    mf_buf_add(out, message->fields.data, message->fields.len);
    if (message->chunked)
        mf_buf_puts(out, "Transfer-Encoding: chunked\r\n");
    if (message->sized)
        mf_buf_printf(out, "Content-Length: %" PRIu64 "\r\n", message->length);
    return mf_buf_printf(out, "%s\r\n", connection);
}

#define CLOSE "Connection: close\r\n"
#define UPGRADE "Connection: Upgrade\r\nUpgrade: websocket\r\n"

int mf_http_write_request(mf_buf *out, const mf_http *request)
{
    const char *path;
    const char *authority = split_url(&path, request);
    mf_buf_puts(out, http_method_str(request->parser.method));
    mf_buf_puts(out, *path == '/' || *path == '*' ? " " : " /");
    mf_buf_puts(out, path);
    mf_buf_printf(out, " HTTP/1.%d\r\nHost: ", request->parser.http_minor);
    if (request->has_host)
        mf_buf_add(out, request->host.data, request->host.len);
    else
        mf_buf_add(out, authority, (size_t)(path - authority));
    mf_buf_puts(out, "\r\n");
    /* A server that stays open and ignores a body would read it as a further request. */
    bool upgrade = request->websocket && !request->chunked && !(request->sized && request->length);
    return end_head(out, request, upgrade ? UPGRADE : CLOSE);
}

int mf_http_write_response(mf_buf *out, const mf_http *response, bool keep_alive)
{
    unsigned status = response->parser.status_code;
    mf_buf_printf(out, "HTTP/1.1 %03u %s\r\n", status, response->start.data);
    if (status < 200)
        return end_head(out, response, status == 101 ? UPGRADE : "");
    return end_head(out, response, keep_alive ? "Connection: keep-alive\r\n" : CLOSE);
}
