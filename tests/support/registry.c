#include "support/registry.h"

void registry_start(const char *user, const char *password)
{
    put("registry/config.yml", "version: 0.1\n"
                               "http: {addr: '" REGISTRY "'}\n"
                               "storage: {filesystem: {rootdirectory: registry/data}}\n");
    if (user) {
        put("registry/user", user);
        put("registry/password", password);
        engine_sh("htpasswd -ciB registry/users \"$(<registry/user)\" <registry/password &&\n"
                  "echo 'auth: {htpasswd: {realm: test, path: registry/users}}' "
                  ">>registry/config.yml");
    }
    engine_sh("docker-registry serve registry/config.yml >registry/log 2>&1 &\n"
              "await curl -s --noproxy '*' http://" REGISTRY "/v2/");
    /* The login for pushing is kept apart from any that the test sets up. */
    if (user)
        engine_sh("docker --config registry login -u \"$(<registry/user)\" "
                  "--password-stdin " REGISTRY " <registry/password");
}

const char *registry_push(const char *image, const char *name)
{
    outcome pushed = shf("set -eo pipefail; image='%s' name='" REGISTRY "/%s'\n"
                         "docker tag $image $name\n"
                         "docker --config registry push $name | grep -o 'sha256:[0-9a-f]*' | "
                         "tail -n 1 | tr -d '\\n'\n"
                         "docker rmi $image $name >&2",
                         image, name);
    assert_exit(pushed, 0);
    return pushed.out;
}
