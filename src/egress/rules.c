#include "egress/rules.h"

#include "base/text.h"
#include "egress/egress.h"

#include <string.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_" DIGITS

static bool is_name(const char *text)
{
    for (;;) {
        size_t len = strspn(text, NAME_CHARACTERS);
        if (len == 0 || len > 63)
            return false;
        if (text[len] != '.')
            return !text[len] && strspn(text, DIGITS) < len; /* 1.2.3.999 is a bad address */
        text += len + 1;
    }
}

static bool parse_port(int *port, const char *text)
{
    long value = strtol(text, NULL, 10);
    *port = (int)MF_MIN(value, UINT16_MAX);
    return !text[strspn(text, DIGITS)] && value >= 1 && value <= UINT16_MAX;
}

bool mf_target_parse(mf_target *out, const char *text, size_t len)
{
    char copy[MF_HOST_SIZE + sizeof ":65535"] = "";
    *out = (mf_target){0};
    if (len >= sizeof copy || memchr(text, '\0', len))
        return false;
    memcpy(copy, text, len);

    bool bracketed = copy[0] == '[';
    const char *host = copy + bracketed;
    const char *end = strchrnul(host, bracketed ? ']' : ':');
    if (bracketed && !*end)
        return false;
    const char *rest = end + bracketed;
    if (*rest && (*rest != ':' || !parse_port(&out->port, rest + 1)))
        return false;
    if (!bracketed && end > host && end[-1] == '.')
        end--;
    if (end - host > 253)
        return false;
    memcpy(out->host, host, (size_t)(end - host));
    out->numeric = mf_address_parse(&out->address, out->host);
    if (bracketed)
        return out->numeric && strchr(out->host, ':');
    return out->numeric || is_name(out->host);
}

bool mf_target_same_host(const mf_target *a, const mf_target *b)
{
    if (a->numeric || b->numeric)
        return a->numeric && b->numeric && IN6_ARE_ADDR_EQUAL(&a->address, &b->address);
    return strcasecmp(a->host, b->host) == 0;
}

bool mf_is_web_port(int port)
{
    return port == 80 || port == 443;
}

static const char *entry_problem(mf_target *out, const char *entry)
{
    if (strstr(entry, "://"))
        return "give the host alone, with no scheme or path";
    if (strchr(entry, ','))
        return "give each host as an entry of its own";
    *out = (mf_target){.numeric = true};
    if (strchr(entry, ':') && mf_address_parse(&out->address, entry)) {
        mf_address_format(out->host, &out->address);
        return NULL;
    }
    bool wildcard = mf_starts_with(entry, "*.");
    const char *rest = wildcard ? entry + 2 : entry;
    if (!mf_target_parse(out, rest, strlen(rest)) || (wildcard && out->numeric))
        return "expected NAME, *.NAME, an IPv4 address or [an IPv6 address] in ASCII, and "
               "optionally :PORT from 1 to 65535";
    out->wildcard = wildcard;

    char usual[INET6_ADDRSTRLEN];
    mf_address_format(usual, &out->address);
    if (out->numeric && *entry != '[' && strcmp(usual, out->host) != 0)
        return "write an IPv4 address as four decimal numbers with no leading zeros";
    return NULL;
}

static int parse_entry(mf_target *out, const char *entry, mf_error *err)
{
    const char *problem = entry_problem(out, entry);
    return problem ? mf_invalid(err, "cannot allow the host \"%.260s\": %s", entry, problem) : 0;
}

int mf_rules_parse(mf_rules *out, const mf_strv *entries, mf_error *err)
{
    *out = (mf_rules){0};
    for (size_t i = 0; i < entries->count; i++) {
        mf_target *entry = MF_PUSH(out->entries, out->count);
        if (!entry)
            return mf_no_memory(err);
        if (parse_entry(entry, entries->items[i], err) < 0)
            return -1;
    }
    return 0;
}

void mf_rules_free(mf_rules *rules)
{
    free(rules->entries);
    *rules = (mf_rules){0};
}

static bool covers_host(const mf_target *entry, const mf_target *wanted)
{
    if (mf_target_same_host(entry, wanted))
        return entry->wildcard == wanted->wildcard;
    size_t suffix = strlen(entry->host), len = strlen(wanted->host);
    return entry->wildcard && !wanted->numeric && len > suffix &&
           wanted->host[len - suffix - 1] == '.' &&
           strcasecmp(wanted->host + len - suffix, entry->host) == 0;
}

static bool allow_port(const mf_rules *rules, const mf_target *wanted, int port)
{
    for (size_t i = 0; i < rules->count; i++) {
        const mf_target *entry = &rules->entries[i];
        if ((entry->port ? entry->port == port : mf_is_web_port(port)) &&
            covers_host(entry, wanted))
            return true;
    }
    return false;
}

bool mf_rules_allow(const mf_rules *rules, const mf_target *wanted)
{
    if (wanted->port)
        return allow_port(rules, wanted, wanted->port);
    return allow_port(rules, wanted, 80) && allow_port(rules, wanted, 443);
}

/*
 * One restricted address condemns the whole answer, unless the user listed another address of it:
 * "localhost" with an entry for 127.0.0.1 works, and its ::1 is left out.
 */
int mf_rules_vet(const mf_rules *rules, const mf_target *name, mf_addresses *addresses,
                 mf_error *err)
{
    const char *restricted = NULL;
    bool vouched = false;
    size_t kept = 0;
    for (size_t i = 0; i < addresses->count; i++) {
        mf_target address = {.numeric = true, .address = addresses->items[i], .port = name->port};
        const char *kind = mf_address_restricted(&address.address);
        bool listed = mf_rules_allow(rules, &address);
        vouched |= listed;
        if (listed || !kind)
            addresses->items[kept++] = address.address;
        else
            restricted = kind;
    }
    addresses->count = kept;
    /* The job reads this, so it does not learn the address. */
    if (restricted && !vouched)
        return mf_invalid(err,
                          "%s resolves to a %s address, which is allowed only if that address is "
                          "an entry too",
                          name->host, restricted);
    return 0;
}

int mf_egress_check_entry(const char *entry, mf_error *err)
{
    mf_target parsed;
    return parse_entry(&parsed, entry, err);
}

bool mf_egress_is_loopback(const char *entry)
{
    mf_target parsed;
    if (parse_entry(&parsed, entry, NULL) < 0)
        return false;
    const char *kind = parsed.numeric ? mf_address_restricted(&parsed.address) : NULL;
    return kind ? strcmp(kind, "loopback") == 0 : strcasecmp(parsed.host, "localhost") == 0;
}

bool mf_egress_grants(const mf_strv *granted, const char *entry)
{
    MF_CLEANUP(mf_rules_free) mf_rules rules = {0};
    mf_target wanted;
    return mf_rules_parse(&rules, granted, NULL) == 0 && parse_entry(&wanted, entry, NULL) == 0 &&
           mf_rules_allow(&rules, &wanted);
}
