/* Engines that the real one cannot play: other versions, and broken ones. One for each test. */
#pragma once

#include "fixture.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define HTTP(status) "HTTP/1.1 " #status " X\r\nConnection: close\r\n"
#define OK HTTP(200) "\r\n"
#define PONG(version) HTTP(200) "Api-Version: " version "\r\nOstype: linux\r\n\r\nOK"

/* Calls `serve` on a thread for each connection, and points DOCKER_HOST at the socket. */
void listen_as_engine(void (*serve)(int fd));
/* Reads a request's header, and nothing after it. */
int read_request(mf_buf *out, int fd);

/*
 * From now on, answers each request whose first line holds `part` with exactly these bytes, and
 * hangs up. A \f in them is not sent, but makes a pause of 100 ms. Later rules come first.
 */
void answer(const char *part, const char *reply);
void answer_bytes(const char *part, const char *reply, size_t len);
/* The headers of all requests so far. */
const char *requests(void);
