#include "cli/options.h"

#include "base/io.h"
#include "egress/egress.h"
#include "sandbox/compare.h"
#include "sandbox/pip.h"

#include <fcntl.h>
#include <string.h>

static void *field(cli_args *args, const cli_option *option)
{
    return (char *)args + option->offset;
}

#define SETTER(name)                                                                  \
    static int name(cli_args *args, __attribute__((unused)) const cli_option *option, \
                    __attribute__((unused)) const char *value,                        \
                    __attribute__((unused)) mf_error *err)

SETTER(flag)
{
    *(bool *)field(args, option) = true;
    return 0;
}

SETTER(text)
{
    *(const char **)field(args, option) = value;
    return 0;
}

SETTER(owned)
{
    if (!*value)
        return mf_invalid(err, "it needs a value");
    return mf_set_string(field(args, option), value) < 0 ? mf_no_memory(err) : 0;
}

SETTER(list)
{
    return mf_strv_add(field(args, option), value) < 0 ? mf_no_memory(err) : 0;
}

SETTER(count)
{
    return mf_parse_count(field(args, option), value, 1, 1024, err);
}

SETTER(idle)
{
    if (mf_parse_duration(&args->idle_ms, value, err) < 0)
        return -1;
    return args->idle_ms < 1000 || args->idle_ms > 168 * INT64_C(3600000)
               ? mf_invalid(err, "give from 1s to 168h")
               : 0;
}

SETTER(limit)
{
    const char *name = strcmp(option->name, "max-output") == 0 ? "max_output" : option->name;
    return mf_limits_set(&args->job.limits, name, value, err);
}

SETTER(tolerance)
{
    char *end = NULL;
    args->job.tolerance = strtod(value, &end);
    if (end == value || *end || !mf_tolerance_valid(args->job.tolerance))
        return mf_invalid(err, "\"%s\" is not a number such as 1e-6", value);
    return 0;
}

/* A name that exists is taken whole, colons and all. */
SETTER(file)
{
    const char *colon = access(value, F_OK) == 0 ? NULL : strrchr(value, ':');
    mf_auto_free char *source = colon ? strndup(value, (size_t)(colon - value)) : strdup(value);
    return source ? mf_job_add_source(&args->job, source, colon ? colon + 1 : NULL, err)
                  : mf_no_memory(err);
}

SETTER(env)
{
    const char *equals = strchr(value, '=');
    mf_auto_free char *name = strndup(value, strcspn(value, "="));
    const char *content = equals ? equals + 1 : getenv(value);
    if (!name)
        return mf_no_memory(err);
    if (!content)
        return mf_invalid(err, "%s is not set here; set it, or write %s=VALUE", name, name);
    return mf_job_add_env(&args->job, name, content, err);
}

/* No message quotes what follows "=", in case a user put the value there. */
SETTER(secret)
{
    const char *path = strchr(value, '=');
    mf_auto_free char *name = strndup(value, strcspn(value, "="));
    if (!name)
        return mf_no_memory(err);
    if (!path) {
        char *content = getenv(name);
        if (!content)
            return mf_invalid(err, "that variable is not set; export it, or write NAME=FILE");
        return mf_job_add_secret(&args->job, name, content, strlen(content), err) |
               list(args, option, name, err);
    }
    char bytes[MF_MAX_SECRET + 1];
    size_t len = 0;
    mf_auto_close int fd = open(path + 1, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    ssize_t got = fd;
    while (got >= 0 && len < sizeof bytes && (got = read(fd, bytes + len, sizeof bytes - len)) > 0)
        len += (size_t)got;
    int rc = got < 0
                 ? mf_invalid_errno(
                       err, "cannot read the file after \"%s=\", which is a path and not the value",
                       name)
                 : mf_job_add_secret(&args->job, name, bytes, len, err);
    explicit_bzero(bytes, sizeof bytes);
    return rc;
}

SETTER(host)
{
    return mf_egress_check_entry(value, err) < 0 ? -1 : list(args, option, value, err);
}

SETTER(pip)
{
    return mf_pip_add(&args->job.pip, value, err);
}

// clang-format off
const cli_command cli_commands[] = {
    {"run", CMD_RUN, cli_run, "[options] FILE [-- ARG...]\n[options] -c CODE [-- ARG...]",
     "run a file or a piece of code in a throwaway container", NULL},
    {"exec", CMD_EXEC, cli_exec, "[options] -- PROGRAM [ARG...]",
     "run a program, with no shell, in a throwaway container", NULL},
    {"batch", CMD_BATCH, cli_batch, "[options] JOBS [-o RESULTS]",
     "run a JSON Lines file of jobs", NULL},
    {"eval", CMD_EVAL, cli_eval,
     "[options] SAMPLES --problems FILE\n[options] --canonical --problems FILE",
     "score generated samples against a problem set", NULL},
    {"report", CMD_REPORT, cli_report, "[options] RESULTS...",
     "summarise, merge and compare results", NULL},
    {"session", CMD_SESSION, cli_session, "start [options]\nlist [--json]\nstop ID... | --all",
     "keep files and variables between runs", "start list stop"},
    {"warm", CMD_WARM, cli_warm, "[options]\n--stop",
     "keep started containers ready for run and exec", NULL},
    {"mcp", CMD_MCP, cli_mcp, "[options]",
     "serve MCP tools on standard input and output", NULL},
    {"serve", CMD_SERVE, cli_serve, "[options]",
     "serve MCP, jobs and SandboxFusion's protocol over HTTP", NULL},
    {"policy", CMD_POLICY, cli_policy, "check FILE",
     "validate a policy and print what each role may do", "check"},
    {"image", CMD_IMAGE, cli_image, "build [RUNTIME...]\nlist\nprune",
     "build, list or remove mayfly's images", "build list prune"},
    {"doctor", CMD_DOCTOR, cli_doctor, "[options]",
     "prove each protection on this engine", NULL},
    {"gc", CMD_GC, cli_gc, "[options]",
     "remove what crashed clients left, and nothing in use", NULL},
    {0},
};

#define ONE (CMD_RUN | CMD_EXEC)
#define MANY (CMD_BATCH | CMD_EVAL)
#define SERVERS (CMD_MCP | CMD_SERVE)
#define JOBS (ONE | MANY | SERVERS | CMD_SESSION)
#define BOXES (JOBS | CMD_WARM)
#define AT(member) offsetof(cli_args, member)

const cli_option cli_options[] = {
    {"code", 'c', "CODE", CMD_RUN, text, AT(code), "run this code in place of a file"},
    {"language", 'l', "NAME", BOXES, owned, AT(job.language),
     "python, python-data, bash, node, c, cpp, go, rust, java, or a runtime of your own"},
    {"file", 'f', "SRC[:DEST]", JOBS, file, 0, "copy a file or a directory into /work"},
    {"exclude", 0, "GLOB", JOBS, list, AT(job.excludes), "leave this out of copied directories"},
    {"out", 0, "DIR", ONE, owned, AT(job.out_dir),
     "bring back the files that the job created or changed"},
    {"env", 'e', "NAME[=VALUE]", JOBS, env, 0, "set a variable, or pass on one of the host's"},
    {"secret", 0, "NAME[=FILE]", JOBS, secret, AT(secret_variables),
     "put the variable NAME, or FILE, in /run/secrets/NAME, and mask it"},
    {"allow-host", 0, "HOST[:PORT]", JOBS, host, AT(job.allow_hosts),
     "let the job reach this host through a proxy"},
    {"pip", 0, "SPEC", BOXES | CMD_IMAGE, pip, 0, "add a Python package, or @requirements.txt"},
    {"image", 0, "REF", BOXES | CMD_IMAGE, owned, AT(job.image),
     "use an image of your own"},
    {"oci-runtime", 0, "NAME", BOXES | CMD_DOCTOR, owned, AT(job.oci_runtime),
     "run under another OCI runtime, such as gVisor's runsc"},
    {"session", 0, "ID", ONE, owned, AT(job.session), "run in this session"},
    {"timeout", 't', "TIME", JOBS, limit, 0, "such as 3, 2.5s, 500ms or 2m; 0 is none (30s)"},
    {"memory", 'm', "SIZE", BOXES, limit, 0, "memory, files included, with no swap (512m)"},
    {"cpus", 0, "N", BOXES, limit, 0, "CPUs, such as 2 or 0.5 (1)"},
    {"pids", 0, "N", BOXES, limit, 0, "processes and threads (64)"},
    {"disk", 0, "SIZE", BOXES, limit, 0, "room in each of /work, /tmp and /dev/shm (128m)"},
    {"max-output", 0, "SIZE", JOBS, limit, 0,
     "for each stream (16m where it is captured, none where it streams)"},
    {"stats", 0, NULL, ONE, flag, AT(stats), "print what the job used, and any anomalies"},

    {"output", 'o', "FILE", MANY, text, AT(output), "write the results here"},
    {"jobs", 'j', "N", MANY | SERVERS, count, AT(jobs),
     "run this many at once (the engine's CPUs; for mcp and serve, at least twice that)"},
    {"isolation", 0, "MODE", MANY | SERVERS, text, AT(isolation),
     "fresh: a container for each job; recycle: a verified reset between jobs"},
    {"resume", 0, NULL, MANY, flag, AT(resume), "finish a run that was interrupted"},
    {"shard", 0, "K/N", MANY, text, AT(shard), "run only part K of N, counting from 0"},
    {"tolerance", 0, "X", MANY, tolerance, 0, "let numbers in outputs differ by this much"},
    {"fail-under", 0, "RATE", MANY | CMD_REPORT, text, AT(fail_under),
     "exit 1 if a smaller share than this passed"},
    {"problems", 0, "FILE", CMD_EVAL, text, AT(problems), "the problem set"},
    {"canonical", 0, NULL, CMD_EVAL, flag, AT(canonical),
     "check the problems against their own solutions"},
    {"k", 'k', "LIST", CMD_EVAL | CMD_REPORT, text, AT(k), "the k of pass@k, such as 1,10,100"},
    {"html", 0, "FILE", CMD_REPORT, text, AT(html), "write one self-contained page"},
    {"force", 0, NULL, ONE | MANY | CMD_REPORT, flag, AT(force),
     "replace existing results or output files"},

    {"count", 'n', "N", CMD_WARM, count, AT(count), "how many to keep ready (4)"},
    {"stop", 0, NULL, CMD_WARM, flag, AT(stop), "remove the containers that are ready"},
    {"idle", 0, "TIME", CMD_WARM | CMD_SESSION | SERVERS, idle, 0,
     "how long an unused session (15m) or spare (10m) lives"},
    {"all", 0, NULL, CMD_SESSION | CMD_IMAGE, flag, AT(all), "act on every one"},

    {"policy", 0, "FILE", SERVERS, text, AT(policy), "what each role may do"},
    {"role", 0, "NAME", SERVERS, text, AT(role), "the role of a caller that brings none"},
    {"audit", 0, "FILE", SERVERS, text, AT(audit), "log every call here, before and after"},
    {"listen", 0, "ADDR", CMD_SERVE, text, AT(listen), "where to listen (127.0.0.1:8080)"},
    {"server-name", 0, "NAME", CMD_SERVE, list, AT(server_names),
     "a name that callers may use for this server"},
    {"tls-cert", 0, "FILE", CMD_SERVE, text, AT(tls_cert), "serve HTTPS with this certificate"},
    {"tls-key", 0, "FILE", CMD_SERVE, text, AT(tls_key), "the certificate's key"},
    {"no-auth", 0, NULL, CMD_SERVE, flag, AT(no_auth), "accept callers with no token"},

    {"json", 0, NULL, ~0U & ~(SERVERS | CMD_WARM | CMD_GC | CMD_POLICY), flag, AT(json), "print JSON"},
    {"host", 'H', "URL", ~0U & ~(CMD_REPORT | CMD_POLICY), text, AT(host),
     "the Docker engine (found as the docker command finds it)"},
    {0},
};
// clang-format on
