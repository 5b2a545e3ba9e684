#include "sandbox/pip_index.h"

#include "base/dirs.h"
#include "base/io.h"
#include "base/limits.h"
#include "base/text.h"
#include "egress/resolver.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define BLANK " \t\r\n"
#define MAX_TEXT MF_MIB

static const struct {
    const char *key, *variable;
} known[] = {{"index-url", "PIP_INDEX_URL"},
             {"extra-index-url", "PIP_EXTRA_INDEX_URL"},
             {"trusted-host", "PIP_TRUSTED_HOST"},
             {"no-index", "PIP_NO_INDEX"},
             {"cert", "PIP_CERT"}};

static char *trim(char *text)
{
    text += strspn(text, BLANK);
    for (size_t len = strlen(text); len > 0 && strchr(BLANK, text[len - 1]);)
        text[--len] = '\0';
    return text;
}

static const char *normal_key(char *key)
{
    for (char *letter = key; *letter; letter++)
        *letter = (char)(*letter == '_' ? '-' : tolower((unsigned char)*letter));
    return mf_starts_with(key, "--") ? key + 2 : key;
}

/* Adds an INI file to `sections`, an object of objects. A line indented further adds to a value. */
static void read_ini(json_object *sections, char *text)
{
    json_object *section = NULL;
    const char *key = NULL;
    size_t key_indent = 0;
    while (text) {
        char *line = strsep(&text, "\n");
        size_t indent = strspn(line, BLANK);
        line = trim(line);
        char *equals = strpbrk(line, "=:");
        if (!*line || strchr("#;", *line))
            continue;
        if (key && indent > key_indent) {
            mf_auto_buf mf_buf value = MF_BUF(MAX_TEXT);
            mf_buf_printf(&value, "%s %s", mf_json_string(section, key), line);
            mf_json_set_string(section, key, trim(value.data ? value.data : line));
        } else if (*line == '[') {
            line[strcspn(line, "]")] = '\0';
            section = mf_json_get(sections, line + 1);
            key = NULL;
        } else if (section && equals) {
            *equals = '\0';
            key = normal_key(trim(line));
            key_indent = indent;
            mf_json_set_string(section, key, trim(equals + 1));
        }
    }
}

static void add_path(mf_strv *paths, const char *dir, const char *name)
{
    if (dir && *dir)
        mf_strv_addf(paths, "%s%s", dir, name);
}

/* In pip's order: a later file wins. */
static void config_files(mf_strv *paths)
{
    const char *named = getenv("PIP_CONFIG_FILE");
    if (named && strcmp(named, "/dev/null") == 0)
        return;
    const char *shared = getenv("XDG_CONFIG_DIRS");
    mf_auto_free char *dirs = strdup(shared && *shared ? shared : "/etc/xdg");
    for (char *rest = dirs; rest;)
        add_path(paths, strsep(&rest, ":"), "/pip/pip.conf");
    add_path(paths, "/etc", "/pip.conf");
    if (!named || access(named, F_OK) < 0) {
        mf_auto_free char *own = mf_config_path("pip");
        add_path(paths, getenv("HOME"), "/.pip/pip.conf");
        add_path(paths, own, "/pip.conf");
    }
    add_path(paths, getenv("VIRTUAL_ENV"), "/pip.conf");
    add_path(paths, named, "");
}

int mf_pip_settings(json_object **out, mf_error *err)
{
    mf_auto_json json_object *sections = json_object_new_object();
    json_object *global = mf_json_set(sections, "global", json_object_new_object());
    json_object *install = mf_json_set(sections, "install", json_object_new_object());
    mf_auto_strv mf_strv paths = {0};
    config_files(&paths);
    for (size_t i = 0; i < paths.count; i++) {
        mf_auto_buf mf_buf text = MF_BUF(MAX_TEXT);
        if (access(paths.items[i], F_OK) == 0 && mf_read_file(&text, paths.items[i], err) < 0)
            return -1;
        if (text.len)
            read_ini(sections, text.data + mf_utf8_mark(text.data, text.len));
    }
    *out = json_object_new_object();
    for (size_t i = 0; i < MF_COUNT(known); i++) {
        const char *values[] = {mf_json_string(global, known[i].key),
                                mf_json_string(install, known[i].key), getenv(known[i].variable)};
        for (size_t k = 0; k < MF_COUNT(values); k++)
            if (values[k] && *values[k])
                mf_json_set_string(*out, known[i].key, values[k]);
    }
    return *out ? 0 : mf_no_memory(err);
}

static int add_words(mf_strv *out, const char *text)
{
    mf_auto_free char *copy = strdup(text ? text : "");
    char *state = NULL;
    for (char *word = copy ? strtok_r(copy, BLANK, &state) : NULL; word;
         word = strtok_r(NULL, BLANK, &state))
        if (mf_strv_add(out, word) < 0)
            return -1;
    return copy ? 0 : -1;
}

int mf_pip_setting_words(mf_strv *out, json_object *settings, const char *key)
{
    return add_words(out, mf_json_string(settings, key));
}

const char *mf_pip_public_url(const char *url)
{
    const char *scheme = strstr(url, "://");
    const char *start = scheme ? scheme + 3 : url;
    const char *at = memrchr(start, '@', strcspn(start, "/"));
    return at ? at + 1 : start;
}

static int add_login(json_object *settings, const char *host, mf_error *err)
{
    mf_auto_strv mf_strv paths = {0};
    add_path(&paths, getenv("NETRC"), "");
    add_path(&paths, getenv("HOME"), "/.netrc");
    mf_auto_buf mf_buf text = MF_BUF(MAX_TEXT);
    mf_auto_strv mf_strv words = {0};
    if (!paths.count || mf_read_file(&text, paths.items[0], NULL) < 0)
        return 0;
    if (add_words(&words, text.data) < 0)
        return mf_no_memory(err);
    mf_auto_buf mf_buf login = MF_BUF(MAX_TEXT);
    bool ours = false;
    for (size_t i = 0; i + 1 < words.count; i++) {
        const char *word = words.items[i];
        if (strcmp(word, "default") == 0)
            ours = false;
        else if (strcmp(word, "machine") == 0)
            ours = strcmp(words.items[++i], host) == 0;
        else if (ours && (strcmp(word, "login") == 0 || strcmp(word, "password") == 0))
            mf_buf_printf(&login, "%s %s ", word, words.items[++i]);
    }
    if (!login.len)
        return 0;
    if (!mf_json_get(settings, "logins"))
        mf_json_set(settings, "logins", json_object_new_object());
    mf_json_set_string(mf_json_get(settings, "logins"), host, login.data);
    return 0;
}

/* 1 if it is new. */
static int allow(mf_strv *hosts, const char *host, int port)
{
    char entry[MF_HOST_SIZE + 16];
    snprintf(entry, sizeof entry, strchr(host, ':') ? "[%s]:%d" : "%s:%d", host, port);
    return mf_strv_has(hosts, entry) ? 0 : mf_strv_add(hosts, entry) == 0;
}

int mf_pip_allow_index(mf_strv *hosts, json_object *settings, const char *url, mf_error *err)
{
    bool secure = mf_starts_with(url, "https://");
    const char *authority = mf_pip_public_url(url);
    mf_target index;
    if ((!secure && !mf_starts_with(url, "http://")) ||
        !mf_target_parse(&index, authority, strcspn(authority, "/")))
        return mf_invalid(err, "pip's index must be an http or https URL, and %.100s is not",
                          authority);
    int port = index.port ? index.port : secure ? 443 : 80;
    allow(hosts, index.host, port);

    /* If the name does not resolve, the proxy says so when pip asks for it. */
    mf_addresses addresses = {0};
    size_t count = mf_system_lookup(&addresses, index.host) == 0 ? addresses.count : 0;
    for (size_t i = 0; i < count; i++) {
        char address[INET6_ADDRSTRLEN];
        mf_address_format(address, &addresses.items[i]);
        allow(hosts, address, port);
    }
    return add_login(settings, index.host, err);
}

int mf_pip_allow_files(mf_strv *hosts, json_object *egress, mf_error *err)
{
    MF_CLEANUP(mf_rules_free) mf_rules rules = {0};
    if (mf_rules_parse(&rules, hosts, err) < 0)
        return -1;
    int added = 0;
    mf_json_each(egress, row) {
        const char *host = mf_json_string(row, "host");
        const char *decision = mf_json_string(row, "decision");
        int port = (int)mf_json_int(row, "port", 0);
        mf_target wanted;
        if (!host || !decision || strcmp(decision, "refused") != 0 ||
            !mf_target_parse(&wanted, host, strlen(host)))
            continue;
        /* An address in the list is allowed even if private, so only an index's own get there. */
        bool is_index = false;
        for (size_t i = 0; i < rules.count; i++)
            is_index |= mf_target_same_host(&rules.entries[i], &wanted);
        if (!wanted.numeric || is_index)
            added += allow(hosts, wanted.host, port);
    }
    return added;
}
