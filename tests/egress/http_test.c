#include "egress/http.h"
#include "support/shell.h"

/* Appends the first request as the server would get it, and says whether there was one. */
static bool forward(mf_buf *out, const char *text, size_t len, size_t step)
{
    MF_CLEANUP(mf_http_free) mf_http request;
    cr_assert_eq(mf_http_init(&request), 0);
    mf_http_begin(&request, HTTP_REQUEST);
    for (size_t at = 0; request.stage != MF_HTTP_DONE;) {
        bool in_head = request.stage == MF_HTTP_HEAD;
        ssize_t taken = mf_http_feed(&request, out, text + at, MF_MIN(step, len - at), NULL);
        if (taken < 0)
            return false;
        at += (size_t)taken;
        mf_target target;
        if (in_head && request.stage != MF_HTTP_HEAD &&
            (mf_http_destination(&target, &request, NULL, NULL) < 0 ||
             mf_http_write_request(out, &request) < 0))
            return false;
    }
    return true;
}

#define POST "POST http://a.test/ HTTP/1.1\r\n"

Test(http, a_request_is_the_same_however_it_is_split)
{
    const char *text = "PUT HTTP://a.test:81?q HTTP/1.1\r\nX-Empty:\r\nProxy-Authorization: x\r\n"
                       "Connection: Upgrade\r\nUpgrade: h2c\r\nX-A:  b c \r\n"
                       "content-length: 002\r\n\r\nhiGET http://b.test/ HTTP/1.1\r\n\r\n";
    for (size_t step = 1; step <= strlen(text); step++) {
        mf_auto_buf mf_buf out = MF_BUF(1000);
        cr_assert(forward(&out, text, strlen(text), step));
        cr_assert_str_eq(out.data, "PUT /?q HTTP/1.1\r\nHost: a.test:81\r\nX-Empty:\r\nX-A: b c\r\n"
                                   "Content-Length: 2\r\nConnection: close\r\n\r\nhi");
    }
}

Test(http, chunks_lose_their_extensions_and_trailers)
{
    const char *text =
        POST "Transfer-Encoding: Chunked\r\n\r\n02;x=y\r\nhi\r\n0\r\nHost: b.test\r\n\r\n";
    mf_auto_buf mf_buf out = MF_BUF(1000);
    cr_assert(forward(&out, text, strlen(text), 1000));
    cr_assert_str_eq(strstr(out.data, "\r\n\r\n"), "\r\n\r\n2\r\nhi\r\n0\r\n\r\n");
}

Test(http, what_could_be_read_two_ways_is_refused)
{
    static const char *const cases[] = {
        POST "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        POST "Content-Length: 0\r\nContent-Length: 1\r\n\r\nx",
        POST "Content-Length: +1\r\n\r\nx",
        POST "Content-Length : 1\r\n\r\nx",
        POST "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
        POST "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        POST "Transfer-Encoding: xchunked\r\n\r\n0\r\n\r\n",
        POST "Host: a.test\r\nHost: b.test\r\n\r\n",
        POST "Host : b.test\r\n\r\n",
        POST "X: a\rHost: b.test\r\n\r\n",
        "POST http://a.test/ HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        "GET http://a.test@b.test/ HTTP/1.1\r\n\r\n",
        "GET http://a.test\\.b.test/ HTTP/1.1\r\n\r\n",
        "GET https://a.test/ HTTP/1.1\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n",
        "GET http://a.test/\r\n\r\n",
        "GET http://a.test/ HTTP/2.0\r\n\r\n",
        "CONNECT a.test HTTP/1.1\r\n\r\n",
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        mf_auto_buf mf_buf out = MF_BUF(1000);
        cr_assert_not(forward(&out, cases[i], strlen(cases[i]), 1000), "%s", cases[i]);
    }
}

Test(http, a_mutated_request_keeps_one_host_and_whole_lines)
{
    static const char base[] = POST "Host: a.test\r\nX-A: b\r\nY: Host: b.test\r\n"
                                    "Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n";
    unsigned seed = 1;
    int accepted = 0;
    for (int round = 0; round < 20000; round++) {
        char text[sizeof base];
        memcpy(text, base, sizeof base);
        for (int n = 1 + rand_r(&seed) % 3; n > 0; n--)
            text[(size_t)rand_r(&seed) % sizeof base] = "\r\n\t :0\0\xff/"[rand_r(&seed) % 9];
        mf_auto_buf mf_buf out = MF_BUF(1000);
        if (!forward(&out, text, sizeof base - 1, 1 + (size_t)rand_r(&seed) % sizeof base))
            continue;
        accepted++;
        int hosts = 0;
        for (const char *line = out.data; *line != '\r'; line += 2) {
            hosts += strncasecmp(line, "host:", 5) == 0;
            cr_assert(*line != ' ' && *line != '\t', "%s", out.data);
            line += strcspn(line, "\r\n");
            cr_assert(line[0] == '\r' && line[1] == '\n', "%s", out.data);
        }
        cr_assert_eq(hosts, 1, "%s", out.data);
    }
    cr_assert_gt(accepted, 100);
}
