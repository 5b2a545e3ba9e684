#include "base/limits.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

typedef struct {
    const char *suffix;
    int64_t scale;
} unit;

typedef struct {
    const char *example;
    const unit *units; /* smallest first; ends with a NULL suffix */
    int64_t bare;      /* the scale of a number with no suffix */
} quantity;

static const quantity sizes = {"a size such as 512m, 2g or 65536",
                               (const unit[]){{"b", 1},
                                              {"kib", MF_KIB},
                                              {"kb", MF_KIB},
                                              {"k", MF_KIB},
                                              {"mib", MF_MIB},
                                              {"mb", MF_MIB},
                                              {"m", MF_MIB},
                                              {"gib", MF_GIB},
                                              {"gb", MF_GIB},
                                              {"g", MF_GIB},
                                              {"t", 1024 * MF_GIB},
                                              {0}},
                               1};
static const quantity durations = {
    "a duration such as 3, 2.5s, 500ms or 2m",
    (const unit[]){{"ms", 1}, {"s", 1000}, {"m", 60000}, {"h", 3600000}, {0}}, 1000};
static const quantity cores = {"a number such as 1 or 0.5", (const unit[]){{0}}, 1000};
static const quantity counts = {"a whole number", (const unit[]){{0}}, 1};

static const struct field {
    const char *name;
    size_t offset;
    const quantity *kind;
    int64_t least, most;
    bool zero_is_none;
} fields[] = {
    {"timeout", offsetof(mf_limits, timeout_ms), &durations, 1, 720 * INT64_C(3600000), true},
    {"memory", offsetof(mf_limits, memory), &sizes, 16 * MF_MIB, 16384 * MF_GIB, false},
    {"cpus", offsetof(mf_limits, millicpus), &cores, 10, 4096000, false},
    {"pids", offsetof(mf_limits, pids), &counts, 1, 1000000, false},
    {"disk", offsetof(mf_limits, disk), &sizes, 64 * MF_KIB, 16384 * MF_GIB, false},
    {"max_output", offsetof(mf_limits, max_output), &sizes, 1, 16384 * MF_GIB, true},
};

static int64_t *slot(mf_limits *limits, const struct field *field)
{
    return (int64_t *)((char *)limits + field->offset);
}

static int64_t value_of(const mf_limits *limits, const struct field *field)
{
    return *(const int64_t *)((const char *)limits + field->offset);
}

/* Not strtod, which follows the locale and accepts signs, hex and "nan". */
static int parse(int64_t *out, const char *text, const quantity *kind, mf_error *err)
{
    const char *rest = text;
    double digits = 0;
    double divisor = 1;
    for (; isdigit((unsigned char)*rest); rest++)
        digits = digits * 10 + (*rest - '0');
    if (kind != &counts && rest[0] == '.' && isdigit((unsigned char)rest[1]))
        for (rest++; isdigit((unsigned char)*rest); rest++, divisor *= 10)
            digits = digits * 10 + (*rest - '0');

    int64_t scale = *rest ? 0 : kind->bare;
    for (const unit *u = kind->units; u->suffix; u++)
        if (strcasecmp(rest + (*rest == ' '), u->suffix) == 0)
            scale = u->scale;
    /* Rounding up keeps a tiny limit from turning into 0, which means none. */
    double value = ceil(digits * (double)scale / divisor);
    if (rest == text || !scale || !(value < 0x1p53))
        return mf_invalid(err, "\"%.100s\" is not %s", text, kind->example);
    *out = (int64_t)value;
    return 0;
}

static mf_figure format(int64_t value, const quantity *kind)
{
    unit best = {"", kind->bare};
    for (const unit *u = kind->units; u->suffix; u++)
        if (value >= u->scale)
            best = *u;
    mf_figure figure = {"none"};
    if (value != MF_UNLIMITED)
        snprintf(figure.text, sizeof figure.text, "%.*g%s", *best.suffix ? 4 : 16,
                 (double)value / (double)best.scale, best.suffix);
    return figure;
}

int mf_parse_duration(int64_t *ms, const char *text, mf_error *err)
{
    return parse(ms, text, &durations, err);
}

int mf_parse_count(int64_t *count, const char *text, int64_t least, int64_t most, mf_error *err)
{
    if (parse(count, text, &counts, NULL) < 0 || *count < least || *count > most)
        return mf_invalid(err, "\"%.100s\" is not a whole number from %" PRId64 " to %" PRId64,
                          text, least, most);
    return 0;
}

mf_figure mf_format_size(int64_t bytes)
{
    return format(bytes, &sizes);
}

mf_figure mf_format_duration(int64_t ms)
{
    return format(ms, &durations);
}

int mf_limits_set(mf_limits *limits, const char *name, const char *text, mf_error *err)
{
    for (const struct field *field = fields; field < fields + MF_COUNT(fields); field++) {
        if (strcmp(field->name, name) != 0)
            continue;
        int64_t value = 0;
        if (parse(&value, text, field->kind, err) < 0)
            return -1;
        if (value == 0 && field->zero_is_none)
            value = MF_UNLIMITED;
        else if (value < field->least || value > field->most)
            return mf_invalid(err, "%s is out of range; give from %s to %s", text,
                              format(field->least, field->kind).text,
                              format(field->most, field->kind).text);
        *slot(limits, field) = value;
        return 0;
    }
    return mf_invalid(err, "no such limit; the limits are timeout, memory, cpus, pids, disk and "
                           "max_output");
}

/* Programs write 2.56e8 for a size and 64.0 for a count. */
static const char *spelling(json_object *value, mf_figure *room)
{
    double number = json_object_get_double(value);
    if (!json_object_is_type(value, json_type_double) || !(number >= 0 && number < 1e15))
        return json_object_get_string(value);
    int64_t thousandths = (int64_t)ceil(number * 1000 * (1 - 1e-15));
    int len = snprintf(room->text, sizeof room->text, "%" PRId64 ".%03d", thousandths / 1000,
                       (int)(thousandths % 1000));
    if (thousandths % 1000 == 0)
        room->text[len - 4] = '\0';
    return room->text;
}

int mf_limits_from_json(mf_limits *limits, json_object *object, mf_error *err)
{
    if (!json_object_is_type(object, json_type_object))
        return mf_invalid(err, "limits must be a JSON object");
    mf_json_members(object, member) {
        if (member.val &&
            mf_limits_set(limits, member.key, spelling(member.val, &(mf_figure){0}), err) < 0)
            return mf_context(err, "limits.%.100s", member.key);
    }
    return 0;
}

json_object *mf_limits_to_json(const mf_limits *limits)
{
    json_object *object = json_object_new_object();
    for (const struct field *field = fields; field < fields + MF_COUNT(fields); field++) {
        int64_t value = value_of(limits, field);
        int64_t scale = field->kind->bare;
        if (value == MF_UNLIMITED)
            mf_json_set_int(object, field->name, 0);
        else if (value % scale)
            mf_json_set(object, field->name, mf_json_new_decimal((double)value / (double)scale, 3));
        else if (value)
            mf_json_set_int(object, field->name, value / scale);
    }
    return object;
}

void mf_limits_fill(mf_limits *limits, const mf_limits *defaults)
{
    for (const struct field *field = fields; field < fields + MF_COUNT(fields); field++)
        if (!value_of(limits, field))
            *slot(limits, field) = value_of(defaults, field);
}

int mf_limits_within(const mf_limits *limits, const mf_limits *most, mf_error *err)
{
    for (const struct field *field = fields; field < fields + MF_COUNT(fields); field++)
        if (value_of(most, field) && value_of(limits, field) > value_of(most, field))
            return mf_invalid(err, "%s is %s, and the most allowed is %s", field->name,
                              format(value_of(limits, field), field->kind).text,
                              format(value_of(most, field), field->kind).text);
    return 0;
}

void mf_limits_clamp(mf_limits *limits, const mf_limits *most)
{
    for (const struct field *field = fields; field < fields + MF_COUNT(fields); field++)
        if (value_of(most, field))
            *slot(limits, field) = MF_MIN(value_of(limits, field), value_of(most, field));
}
