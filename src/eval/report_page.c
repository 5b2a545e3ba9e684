/* The page is a fixed template and script. Results reach it only as JSON, and are shown as text. */
#include "eval/report.h"

#include "base/assets.h"
#include "base/codec.h"
#include "base/text.h"
#include "batch/runfile.h"

#include <string.h>

/* A browser has to load all of this at once. */
#define MAX_TEXT (16 * MF_KIB)
#define MAX_LABEL 300
#define MAX_DETAILS (64 * MF_MIB)
#define MAX_ROWS_TEXT (400 * MF_MIB)

/* The start of the text, or for a traceback its end, which says the most. */
static json_object *clipped(json_object *value, size_t most, bool from_end)
{
    if (!value)
        return NULL;
    const char *text = json_object_get_string(value);
    size_t len = json_object_is_type(value, json_type_string)
                     ? (size_t)json_object_get_string_len(value)
                     : strlen(text);
    if (len <= most)
        return mf_json_new_text(text, len);
    mf_auto_buf mf_buf part = MF_BUF(most + 32);
    mf_buf_puts(&part, from_end ? "[...] " : "");
    mf_buf_add(&part, from_end ? text + len - most : text, most);
    mf_buf_puts(&part, from_end ? "" : " [...]");
    return mf_json_new_text(part.data, part.len);
}

static json_object *first_text(json_object *row, const char *const *keys)
{
    for (; *keys; keys++)
        if (json_object_get_string_len(mf_json_get(row, *keys)) > 0)
            return mf_json_get(row, *keys);
    return NULL;
}

static void push_details(json_object *out, json_object *row)
{
    static const char *const message[] = {"error", "result", NULL};
    static const char *const code[] = {"extracted_code", "solution", "completion",
                                       "generation",     "code",     NULL};
    static const char *const trace[] = {"traceback", "stderr", NULL};
    mf_json_push(out, clipped(first_text(row, message), MAX_LABEL, false));
    mf_json_push(out, clipped(mf_json_get(row, "exception"), MAX_LABEL, false));
    mf_json_push(out, clipped(first_text(row, code), MAX_TEXT, false));
    mf_json_push(out, clipped(first_text(row, trace), MAX_TEXT, true));
    mf_json_push(out, clipped(mf_json_get(row, "stdout"), MAX_TEXT, true));
}

/* [index, label, milliseconds, kind or null], and for a failure [message, exception, code, trace,
 * output]. */
int mf_report_keep_row(mf_report_run *run, json_object *row, const char *kind, mf_error *err)
{
    mf_auto_json json_object *kept = json_object_new_array();
    mf_json_push(kept, json_object_new_int64(mf_json_int(row, MF_ROW_INDEX, run->counts.rows - 1)));
    mf_json_push(kept,
                 clipped(mf_json_get(row, run->is_eval ? "task_id" : "id"), MAX_LABEL, false));
    double ms = json_object_get_double(mf_json_get(row, "wall_ms"));
    mf_json_push(kept, ms > 0 && ms < 1e12 ? mf_json_new_decimal(ms, 2) : NULL);
    mf_json_push(kept, kind ? json_object_new_string(kind) : NULL);
    if (kind && run->page_rows.len < MAX_DETAILS)
        push_details(kept, row);
    run->page_rows.max = MAX_ROWS_TEXT;
    const char *text = kept ? mf_json_text(kept, NULL) : NULL;
    if (!text)
        return mf_no_memory(err);
    if (mf_buf_printf(&run->page_rows, "%s%s", run->page_rows.len ? "," : "", text) < 0)
        return mf_invalid(err, "there are too many rows for one page; leave out --html");
    return 0;
}

/* Nothing can end a script element, or start a comment in one, without a <. */
static void add_json(mf_buf *out, const char *json)
{
    while (*json) {
        size_t len = strcspn(json, "<");
        mf_buf_add(out, json, len);
        json += len;
        if (*json) {
            mf_buf_puts(out, "\\u003c");
            json++;
        }
    }
}

static void add_data(mf_buf *out, const mf_report *report)
{
    mf_buf_puts(out, "[");
    for (size_t i = 0; i < report->run_count; i++) {
        mf_auto_json json_object *summary = mf_report_summary(report, &report->runs[i]);
        mf_buf_printf(out, "%s{\"summary\":", i ? "," : "");
        add_json(out, mf_json_text(summary, NULL));
        mf_buf_puts(out, ",\"rows\":[");
        add_json(out, mf_buf_text(&report->runs[i].page_rows));
        mf_buf_puts(out, "]}");
    }
    mf_buf_puts(out, "]");
}

/* The page's policy names its one script by hash, so that no other could run. */
static void add_script_hash(mf_buf *out, const mf_asset *script)
{
    unsigned char digest[MF_SHA256_HEX / 2];
    for (size_t i = 0; i < sizeof digest; i++) {
        char pair[] = {script->sha256[2 * i], script->sha256[2 * i + 1], '\0'};
        digest[i] = (unsigned char)strtoul(pair, NULL, 16);
    }
    mf_base64_encode(out, digest, sizeof digest);
}

int mf_report_page(mf_buf *out, const mf_report *report, mf_error *err)
{
    const mf_asset *script = mf_asset_find("src/eval/report.js");
    const char *rest = mf_asset_find("src/eval/report.html")->data;
    for (const char *slot = NULL; (slot = strstr(rest, "{{")); rest = strstr(slot, "}}") + 2) {
        mf_buf_add(out, rest, (size_t)(slot - rest));
        if (mf_starts_with(slot, "{{style}}"))
            mf_buf_puts(out, mf_asset_find("src/eval/report.css")->data);
        else if (mf_starts_with(slot, "{{script}}"))
            mf_buf_puts(out, script->data);
        else if (mf_starts_with(slot, "{{hash}}"))
            add_script_hash(out, script);
        else
            add_data(out, report);
    }
    mf_buf_puts(out, rest);
    return out->failed ? mf_no_memory(err) : 0;
}
