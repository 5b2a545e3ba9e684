#include "engine/link.h"

#include "base/codec.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>

#define SSH_FLUSH_MS 250

static void start_libcurl(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *to)
{
    (void)purpose;
    mf_link *link = context;
    int fd = -1;
    if (!link->endpoint->ssh.count || mf_tunnel_listen(&link->tunnel) == 0)
        fd = socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
    link->open_errno = fd < 0 ? errno : 0;
    return fd;
}

/* Gives ssh a moment to pass on what it holds, since it is killed next. */
static int close_ssh_socket(void *context, curl_socket_t fd)
{
    (void)context;
    shutdown(fd, SHUT_WR);
    mf_wait(fd, POLLRDHUP, mf_now_ms() + SSH_FLUSH_MS, NULL, NULL);
    return close(fd);
}

mf_link *mf_link_new(const mf_endpoint *endpoint)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libcurl);
    mf_link *link = calloc(1, sizeof *link);
    if (!link)
        return NULL;
    *link = (mf_link){.endpoint = endpoint, .easy = curl_easy_init(), .multi = curl_multi_init()};
    if (link->easy && link->multi &&
        (!endpoint->ssh.count ||
         mf_random_hex(link->tunnel.name, sizeof link->tunnel.name, NULL) == 0))
        return link;
    mf_link_free(link);
    return NULL;
}

void mf_link_free(mf_link *link)
{
    if (!link)
        return;
    curl_multi_remove_handle(link->multi, link->easy);
    curl_easy_cleanup(link->easy);
    curl_multi_cleanup(link->multi);
    mf_tunnel_close(&link->tunnel);
    free(link);
}

static void prepare_tls(CURL *easy, const mf_endpoint *endpoint)
{
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, endpoint->verify ? 1L : 0L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, endpoint->verify ? 2L : 0L);
    curl_easy_setopt(easy, CURLOPT_SSLCERT, endpoint->certificate);
    curl_easy_setopt(easy, CURLOPT_SSLKEY, endpoint->key);
    if (!endpoint->ca)
        return;
    /* The engine's own authority takes the place of the system's. */
    curl_easy_setopt(easy, CURLOPT_CAINFO, endpoint->ca);
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
}

void mf_link_prepare(mf_link *link)
{
    const mf_endpoint *endpoint = link->endpoint;
    CURL *easy = link->easy;
    curl_easy_reset(easy);
    link->detail[0] = '\0';
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, link->detail);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* Neither a proxy nor HTTP/2 can carry an attach stream. */
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, link);
    if (endpoint->ssh.count) {
        curl_easy_setopt(easy, CURLOPT_ABSTRACT_UNIX_SOCKET, link->tunnel.name);
        curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, close_ssh_socket);
    } else if (endpoint->socket) {
        curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, endpoint->socket);
    } else {
        curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
        prepare_tls(easy, endpoint);
    }
}

int mf_link_tend(mf_link *link, mf_error *err)
{
    if (mf_tunnel_accept(&link->tunnel, link->endpoint->ssh.items) < 0)
        return mf_fail_errno(err, "cannot run ssh to reach %s", link->endpoint->host);
    return 0;
}

static int explain_ssh(const mf_link *link, const char *detail, mf_error *err)
{
    mf_auto_buf mf_buf words = MF_BUF(2000);
    mf_child_last_words(&words, &link->tunnel.ssh);
    return mf_fail(err, MAYFLY_EENGINE,
                   "cannot reach the Docker engine at %s (%s); ssh must log in there without a "
                   "prompt and be able to run `docker version`",
                   link->endpoint->host, words.len ? words.data : detail);
}

static int explain_connect(const mf_link *link, mf_error *err)
{
    const char *host = link->endpoint->host;
    long cause = 0;
    char text[128];
    curl_easy_getinfo(link->easy, CURLINFO_OS_ERRNO, &cause);
    if (link->endpoint->socket && (cause == EACCES || cause == EPERM))
        return mf_fail(err, MAYFLY_EENGINE,
                       "no permission to use the Docker engine at %s; run `sudo usermod -aG docker "
                       "$USER` and log in again, or use rootless Docker",
                       host);
    return mf_fail(err, MAYFLY_EENGINE,
                   "no Docker engine answers at %s (%s); start one (`sudo systemctl start "
                   "docker`), or name another with DOCKER_HOST or -H",
                   host, cause ? strerror_r((int)cause, text, sizeof text) : link->detail);
}

int mf_link_explain(const mf_link *link, CURLcode code, mf_error *err)
{
    const mf_endpoint *endpoint = link->endpoint;
    const char *detail = *link->detail ? link->detail : curl_easy_strerror(code);
    if (code == CURLE_OUT_OF_MEMORY)
        return mf_no_memory(err);
    if (code == CURLE_COULDNT_CONNECT && link->open_errno) {
        errno = link->open_errno;
        return mf_fail_errno(err, "cannot open a socket to the Docker engine");
    }
    if (endpoint->ssh.count)
        return explain_ssh(link, detail, err);
    if (code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST)
        return explain_connect(link, err);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CONNECT_ERROR ||
        code == CURLE_SSL_CERTPROBLEM || code == CURLE_SSL_CACERT_BADFILE ||
        strstr(detail, " alert "))
        return mf_fail(err, MAYFLY_EENGINE,
                       "TLS with the Docker engine at %s failed (%s); check ca.pem, cert.pem and "
                       "key.pem in DOCKER_CERT_PATH or the context",
                       endpoint->host, detail);
    return mf_fail(err, MAYFLY_EENGINE,
                   "the connection to the Docker engine at %s broke (%s); check that it is running",
                   endpoint->host, detail);
}
