#include "daemon/shepherd/pmi/message.h"

#include <stdio.h>
#include <stdlib.h>

enum { LENGTH_CHARACTERS = 6 };

const char *pmi_get(const struct pmi_message *message, const char *name)
{
    for (size_t i = 0; i < message->count; i++)
        if (strcmp(message->fields[i].name, name) == 0)
            return message->fields[i].value;
    return NULL;
}

void pmi_add(struct pmi_message *message, const char *name, const char *value)
{
    if (value && message->count < PMI_FIELDS_KEPT)
        message->fields[message->count++] = (struct pmi_field){name, value};
}

static void add_pair(struct pmi_message *message, char *pair)
{
    const char *name = strsep(&pair, "=");
    pmi_add(message, name, pair);
}

/* A spawn is the one message of several lines, each a field. Otherwise a value runs to the end. */
static ssize_t parse_1(char *bytes, size_t length, struct pmi_message *message)
{
    bool has_lines = length >= strlen("mcmd=") && memcmp(bytes, "mcmd=", strlen("mcmd=")) == 0;
    const char *ending = has_lines ? "\nendcmd\n" : "\n";
    char *end = memmem(bytes, length, ending, strlen(ending));
    if (!end)
        return length < PMI_MESSAGE_MAX_BYTES ? 0 : -1;
    *end = '\0';
    for (char *rest = has_lines ? bytes + 1 : bytes; rest;) {
        bool is_last = strncmp(rest, "value=", strlen("value=")) == 0;
        add_pair(message, strsep(&rest, has_lines || is_last ? "\n" : " \t"));
    }
    return end - bytes + (ssize_t)strlen(ending);
}

static ssize_t parse_2(char *bytes, size_t length, struct pmi_message *message)
{
    char digits[LENGTH_CHARACTERS + 1] = "";
    if (length < LENGTH_CHARACTERS)
        return 0;
    size_t body = strtoul(memcpy(digits, bytes, LENGTH_CHARACTERS), NULL, 10);
    if (body > PMI_MESSAGE_MAX_BYTES)
        return -1;
    if (body > length - LENGTH_CHARACTERS)
        return 0;
    char *in = bytes + LENGTH_CHARACTERS, *end = in + body;
    for (char *pair = in, *out = in; in < end; in++) {
        bool is_escape = *in == ';' && in + 1 < end && in[1] == ';';
        if (*in != ';' || is_escape) {
            *out++ = *in;
            in += is_escape;
            continue;
        }
        *out++ = '\0';
        add_pair(message, pair);
        pair = out;
    }
    return end - bytes;
}

ssize_t pmi_parse(int version, char *bytes, size_t length, struct pmi_message *message)
{
    message->count = 0;
    ssize_t span = version == 1 ? parse_1(bytes, length, message) : parse_2(bytes, length, message);
    return span <= 0 || pmi_get(message, "cmd") ? span : -1;
}

/* A value from a PMI-2 client, or a program's bugle_publish, must not end a PMI-1 line. */
static void write_value(int version, struct writer *writer, const char *value)
{
    for (const char *c = value; *c; c++) {
        write_raw(writer, version == 1 && *c == '\n' ? " " : c, 1);
        if (version == 2 && *c == ';')
            write_raw(writer, c, 1);
    }
}

void pmi_format(int version, struct writer *writer, const struct pmi_message *message)
{
    char digits[LENGTH_CHARACTERS + 1] = "";
    size_t start = writer->length;
    if (version == 2)
        write_raw(writer, digits, LENGTH_CHARACTERS);
    for (size_t i = 0; i < message->count; i++) {
        write_raw(writer, message->fields[i].name, strlen(message->fields[i].name));
        write_raw(writer, "=", 1);
        write_value(version, writer, message->fields[i].value);
        write_raw(writer, version == 2 ? ";" : i + 1 < message->count ? " " : "\n", 1);
    }
    if (version == 2 && !writer->failed &&
        snprintf(digits, sizeof digits, "%-6zu", writer->length - start - LENGTH_CHARACTERS) > 0)
        memcpy(writer->bytes + start, digits, LENGTH_CHARACTERS);
}
