#include "lib/json/schema.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/base/printable.h"

#define MEMBER(type, object, offset) (*(type *)((char *)(object) + (offset)))
#define LARGEST_REAL 1e18

static json_t *encode_numbers(const uint32_t *numbers, size_t count)
{
    json_t *array = count ? json_array() : NULL;

    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_integer(numbers[i]));
    return array;
}

static json_t *encode(const struct field *field, const void *object)
{
    const void *at = (const char *)object + field->offset;
    const char *const *names = field->names_or_schema;

    switch (field->type) {
    case FIELD_U64:
        return *(const uint64_t *)at ? json_whole(*(const uint64_t *)at) : NULL;
    case FIELD_BITS:
        return *(const uint64_t *)at ? json_integer(*(const int64_t *)at) : NULL;
    case FIELD_U32:
        return *(const uint32_t *)at ? json_integer(*(const uint32_t *)at) : NULL;
    case FIELD_I32:
        return json_integer(*(const int32_t *)at);
    case FIELD_REAL:
        return *(const double *)at != 0 ? json_real(*(const double *)at) : NULL;
    case FIELD_BOOL:
        return *(const bool *)at ? json_true() : NULL;
    case FIELD_TEXT:
        at = *(char *const *)at;
        return at && *(const char *)at ? json_text(at) : NULL;
    case FIELD_CHARS:
        return *(const char *)at ? json_text(at) : NULL;
    case FIELD_NAME:
        for (uint32_t i = 0; names[i]; i++)
            if (i == *(const uint32_t *)at)
                return json_string(names[i]);
        return NULL;
    default:
        return encode_numbers(*(uint32_t *const *)at,
                              MEMBER(size_t, object, field->size_or_count_offset));
    }
}

static void write_object(struct json_writer *writer, const char *key, const struct schema *schema,
                         const void *object)
{
    json_begin(writer, key, '{');
    schema_write(writer, schema, object);
    json_end(writer, '}');
}

void schema_write(struct json_writer *writer, const struct schema *schema, const void *object)
{
    for (const struct field *field = schema->fields; field < schema->fields + schema->field_count;
         field++) {
        const struct schema *inner = field->names_or_schema;

        if (field->type == FIELD_OBJECT) {
            write_object(writer, field->key, inner, (const char *)object + field->offset);
        } else if (field->type != FIELD_LIST) {
            json_put(writer, field->key, encode(field, object));
        } else if (MEMBER(size_t, object, field->size_or_count_offset) > 0) {
            json_begin(writer, field->key, '[');
            for (size_t i = 0; i < MEMBER(size_t, object, field->size_or_count_offset); i++)
                write_object(writer, NULL, inner,
                             MEMBER(char *, object, field->offset) + i * inner->size);
            json_end(writer, ']');
        }
    }
}

static bool is_between(const json_t *json, json_int_t low, json_int_t high)
{
    return json_is_integer(json) && json_integer_value(json) >= low &&
           json_integer_value(json) <= high;
}

static bool decode_name(const json_t *json, const char *const *names, uint32_t *index)
{
    *index = 0;
    for (uint32_t i = 0; json_is_string(json) && names[i]; i++) {
        if (strcmp(names[i], "unknown") == 0)
            *index = i;
        if (strcmp(names[i], json_string_value(json)) == 0) {
            *index = i;
            break;
        }
    }
    return json_is_string(json);
}

static bool decode_numbers(const json_t *json, uint32_t **numbers, size_t *count)
{
    *numbers = memory_zeroed(json_array_size(json), sizeof **numbers);
    for (; *count < json_array_size(json); ++*count) {
        if (!is_between(json_array_get(json, *count), 0, UINT32_MAX))
            return false;
        (*numbers)[*count] = (uint32_t)json_integer_value(json_array_get(json, *count));
    }
    return json_is_array(json);
}

static bool decode(const json_t *json, const struct field *field, void *object)
{
    void *at = (char *)object + field->offset;

    switch (field->type) {
    case FIELD_U64:
    case FIELD_BITS:
        *(int64_t *)at = json_integer_value(json);
        return is_between(json, field->type == FIELD_U64 ? 0 : INT64_MIN, INT64_MAX);
    case FIELD_U32:
        *(uint32_t *)at = (uint32_t)json_integer_value(json);
        return is_between(json, 0, UINT32_MAX);
    case FIELD_I32:
        *(int32_t *)at = (int32_t)json_integer_value(json);
        return is_between(json, INT32_MIN, INT32_MAX);
    case FIELD_REAL:
        *(double *)at = json_number_value(json);
        return json_is_number(json) && *(double *)at >= 0 && *(double *)at < LARGEST_REAL;
    case FIELD_BOOL:
        *(bool *)at = json_is_true(json);
        return json_is_boolean(json);
    case FIELD_CHARS:
        if (json_is_string(json))
            text_copy(at, field->size_or_count_offset, json_string_value(json));
        printable_clean(at);
        return json_is_string(json);
    case FIELD_NAME:
        return decode_name(json, field->names_or_schema, at);
    default:
        return decode_numbers(json, at, &MEMBER(size_t, object, field->size_or_count_offset));
    }
}

static int read_list(const json_t *json, const struct field *field, void *object, struct error *err)
{
    const struct schema *inner = field->names_or_schema;
    size_t *count = &MEMBER(size_t, object, field->size_or_count_offset);

    if (!json_is_array(json))
        return error_set(err, "'%s' is no list", field->key);
    char *items = MEMBER(char *, object, field->offset) =
        memory_zeroed(json_array_size(json), inner->size);
    for (size_t i = 0; i < json_array_size(json); i++) {
        ++*count;
        if (!json_is_object(json_array_get(json, i)))
            return error_set(err, "'%s' holds something other than objects", field->key);
        if (schema_read(json_array_get(json, i), inner, items + i * inner->size, err) < 0)
            return -1;
    }
    return 0;
}

static int read_field(const json_t *json, const struct field *field, void *object,
                      struct error *err)
{
    bool is_valid = true;

    if (field->type == FIELD_TEXT) {
        MEMBER(char *, object, field->offset) =
            printable_clean(memory_string(json_is_string(json) ? json_string_value(json) : ""));
        is_valid = !json || json_is_string(json);
    } else if (field->type == FIELD_OBJECT) {
        if (schema_read(json, field->names_or_schema, (char *)object + field->offset, err) < 0)
            return -1;
        is_valid = !json || json_is_object(json);
    } else if (json && field->type == FIELD_LIST) {
        return read_list(json, field, object, err);
    } else if (json) {
        is_valid = decode(json, field, object);
    }
    return is_valid ? 0 : error_set(err, "'%s' has a value that it cannot have", field->key);
}

int schema_read(const json_t *json, const struct schema *schema, void *object, struct error *err)
{
    for (size_t i = 0; i < schema->field_count; i++)
        if (read_field(json_object_get(json, schema->fields[i].key), &schema->fields[i], object,
                       err) < 0)
            return -1;
    return 0;
}

void schema_clear(const struct schema *schema, void *object)
{
    for (const struct field *field = schema->fields; field < schema->fields + schema->field_count;
         field++) {
        const struct schema *inner = field->names_or_schema;

        if (field->type == FIELD_OBJECT)
            schema_clear(inner, (char *)object + field->offset);
        for (size_t i = 0;
             field->type == FIELD_LIST && i < MEMBER(size_t, object, field->size_or_count_offset);
             i++)
            schema_clear(inner, MEMBER(char *, object, field->offset) + i * inner->size);
        if (field->type == FIELD_TEXT || field->type == FIELD_LIST || field->type == FIELD_NUMBERS)
            free(MEMBER(void *, object, field->offset));
    }
    memset(object, 0, schema->size);
}
