#include "egress/hello.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

/* The extension is a list, which must hold one host name and nothing else. */
static bool read_name(mf_target *name, const unsigned char *list, size_t len)
{
    return len > 5 && (size_t)(list[0] << 8 | list[1]) == len - 2 &&
           list[2] == TLSEXT_NAMETYPE_host_name && (size_t)(list[3] << 8 | list[4]) == len - 5 &&
           mf_target_parse(name, (const char *)list + 5, len - 5) && !name->port;
}

static int on_hello(SSL *reader, int *alert, void *unused)
{
    (void)unused;
    *alert = SSL_AD_INTERNAL_ERROR;
    mf_hello *hello = SSL_get_app_data(reader);
    const unsigned char *list;
    size_t len;
    hello->complete = true;
    if (SSL_client_hello_get0_ext(reader, TLSEXT_TYPE_server_name, &list, &len))
        hello->malformed = !read_name(&hello->name, list, len);
    return SSL_CLIENT_HELLO_RETRY;
}

SSL_CTX *mf_hello_context(void)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (context)
        SSL_CTX_set_client_hello_cb(context, on_hello, NULL);
    return context;
}

void mf_hello_context_free(SSL_CTX *context)
{
    SSL_CTX_free(context);
}

int mf_hello_feed(mf_hello *hello, SSL_CTX *context, const char *data, size_t len)
{
    if (!hello->reader) {
        if (!(hello->reader = SSL_new(context)))
            return -1;
        SSL_set_bio(hello->reader, BIO_new(BIO_s_mem()), BIO_new(BIO_s_null()));
    }
    SSL_set_app_data(hello->reader, hello);
    size_t written;
    if (len && !BIO_write_ex(SSL_get_rbio(hello->reader), data, len, &written))
        return -1;
    ERR_clear_error();
    int state = SSL_get_error(hello->reader, SSL_accept(hello->reader));
    ERR_clear_error();
    if (hello->complete)
        return hello->malformed ? -1 : 1;
    return state == SSL_ERROR_WANT_READ ? 0 : -1;
}

void mf_hello_free(mf_hello *hello)
{
    SSL_free(mf_steal(&hello->reader));
}
