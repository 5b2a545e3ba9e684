# shellcheck shell=bash
# Sourced by scripts/fuzz. seeds_NAME writes a target's first inputs, each with `| seed`.

seed() {
    local file
    file=$(mktemp -p "${corpus:?}")
    cat >"$file"
    mv "$file" "$corpus/$(sha1sum <"$file" | cut -c1-40)"
}

# little WIDTH NUMBER and big WIDTH NUMBER print escapes for printf's %b.
little() { for ((i = 0; i < $1; i++)); do printf '\\x%02x' $(($2 >> 8 * i & 255)); done; }
big() { for ((i = $1 - 1; i >= 0; i--)); do printf '\\x%02x' $(($2 >> 8 * i & 255)); done; }
size() { printf %b "$1" | wc -c; }
counted() { big "$1" "$(size "$2")" && printf %s "$2"; }

# frame TYPE CHANNEL [PAYLOAD], with a name from src/wire/frame.h.
frame() {
    local type
    type=$(grep -oP '^ +MF_FRAME_\K\w+' src/wire/frame.h | grep -nx "$1" | cut -d: -f1)
    printf %b "$(little 2 "$type")$(little 2 "$2")$(little 4 "$(size "${3:-}")")${3:-}Z"
}

# output_file PATH BYTES [FATE]
output_file() {
    frame FILE 0 "$(little 8 ${#2})$(little 8 $((04755)))$(little 8 "${3:-0}")$1"
    [ -z "$2" ] || frame FILE_DATA 0 "$2"
}

client_hello() {
    local name body
    name=$(counted 2 "\\x00$(counted 2 "$1")")
    body="\\x03\\x03$(printf %032d 0)\\x00$(counted 2 '\x13\x01\xc0\x2f')\\x01\\x00"
    body+=$(counted 2 "\\x00\\x00$(counted 2 "$name")")
    printf %b "\\x16\\x03\\x01$(counted 2 "\\x01$(counted 3 "$body")")"
}

seeds_frames() {
    { frame READY 0 '{}' && printf '\0\0' && frame OUTPUT 1 hello && frame DONE 0; } | seed
}

seeds_channels() {
    local many
    many=$(printf %03000d 0)
    {
        frame OPEN 1 && frame OUTPUT 1 request && frame CREDIT 1 "$(little 8 7)"
        frame BYTES 1 "$many" && frame BYTES 1 "$many" && frame BYTES 1 "$many"
        frame MUTE 1 && frame END 1 && frame CANCEL 1 && frame STOP 0
    } | seed
    { frame OPEN 2 && frame CANCEL 2 && frame BYTES 2 late && frame STOP 2; } | seed
}

seeds_files() {
    local options path
    for options in 0 1 3 4 8 9 11; do
        for path in a/b.txt old link/f loose .git/config a/../b; do
            {
                printf %b "$(little 1 $options)"
                output_file $path text && output_file key 'a hunter2' && output_file huge '' 3
            } | seed
        done
    done
}

seeds_attach() {
    printf %b "\\x01\\0\\0\\0$(counted 4 out)\\x02\\0\\0\\0$(counted 4 error)" | seed
    printf '{"stream":"Step 1"}\r\n\n{"aux":{"ID":"sha256:0"}}\n' | seed
}

seeds_hello() {
    client_hello api.test | seed
    client_hello 10.0.0.5 | seed
}

seeds_proxy() {
    local sized='<server>HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi' host
    local chunks='Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nA: b\r\n\r\n'
    local upgrade='Connection: upgrade\r\nUpgrade: websocket\r\n\r\nbytes'
    for host in api.test a.example:80 inside.test 10.0.0.5:8000 '[::ffff:a00:5]:8000' other.test; do
        local get="GET http://$host/a?b HTTP/1.1\\r\\nHost: $host\\r\\n"
        printf %b "$get\\r\\n$get\\r\\n$sized" | seed
    done
    local post='POST http://api.test/ HTTP/1.1\r\nHost: api.test\r\n'
    printf %b "$post$chunks<server>HTTP/1.1 100 Continue\\r\\n\\r\\nHTTP/1.1 200 OK\\r\\n$chunks" | seed
    printf %b "${post/POST/GET}$upgrade<server>HTTP/1.1 101 Switching\\r\\n$upgrade" | seed
    { printf 'CONNECT api.test:443 HTTP/1.1\r\n\r\n' && client_hello api.test; } | seed
    printf %b "CONNECT api.test:80 HTTP/1.1\\r\\n\\r\\nHEAD / HTTP/1.0\\r\\n\\r\\n$sized" | seed
    printf 'CONNECT api.test:22 HTTP/1.1\r\n\r\nSSH-2.0-a\r\n<server>SSH-2.0-b\r\n' | seed
}

seeds_job() {
    local rows='{"id": "a", "language": "python", "code": "print(1)", "args": ["x"], "stdin": "hi"}
{"argv": ["ls"], "files": {"a/b": "c", "d": {"base64": "aGk="}}, "env": {"A": "b"}, "collect": ["*"]}
{"code": "", "limits": {"timeout": 2.5, "memory": "1g", "cpus": 0.5, "pids": 9, "disk": "1m"}}
{"code": "1", "tests": [{"stdin": "1", "expected": "2"}], "metadata": {"a": [1e3, null, "\u00e9"]}}
{"code": "1", "allow_hosts": ["a.example:443"], "secrets": ["KEY"], "pip": ["six"], "session": "a"}'
    while read -r row; do seed <<<"$row"; done <<<"$rows"
    gzip -n <<<"$rows" | seed
    printf '\xef\xbb\xbf[\r\n  {"code": "1"},\r\n  {"argv": ["a"]}\r\n]' | seed
}

seeds_policy() {
    seed <examples/policy.json
    seed <<<'{"version": 1, "approval": {"command": ["a"]},
"jwt": {"issuer": "a", "audience": "b", "key_file": "keys.json", "role_claim": "roles"},
"roles": {"a": {"tools": ["*"], "runtimes": ["py"], "packages": ["six"], "secrets": ["KEY"],
"hosts": ["*.example"], "limits": {"cpus": 2}, "approve": [{"paths": ["*.txt"]}]}}}'
}

seeds_mcp() {
    local session='"session":"0123456789abcdef0123456789abcdef"' arguments
    local modern='"io.modelcontextprotocol/protocolVersion":"2026-07-28"'
    modern+=',"io.modelcontextprotocol/clientCapabilities":{}'
    request() { echo "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"$1\",\"params\":{${2:-}}}"; }
    call() { request tools/call "\"name\":\"$1\",\"arguments\":{${2:-}}"; }

    { request initialize '"protocolVersion":"2025-03-26"' && echo "[$(request ping)]"; } | seed
    request tools/list "\"_meta\":{$modern}" | seed
    request server/discover "\"_meta\":{$modern}" | seed
    seed <<<'{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}'
    call execute_code '"code":"1","language":"py","stdin":"a","timeout":2,"memory":"1g"' | seed
    call run_command "\"command\":\"cat 'a b' \\\"c\\\" | d\"" | seed
    call run_command '"command":["ls","-l"]' | seed
    for arguments in 'read_file "path":"a.txt"' 'write_file "path":"/work/a.txt","content":"a"' \
        'list_files "path":"."' 'execute_code "code":"1"'; do
        {
            call start_session && call "${arguments%% *}" "$session,${arguments#* }"
            call end_session "$session"
        } | seed
    done
    seed <<<'{"code":"1","language":"python","stdin":null,"compile_timeout":10,"run_timeout":1.5,'\
'"memory_limit_MB":1024,"files":{"b.txt":"aGk="},"fetch_files":["a.txt"]}'
}
