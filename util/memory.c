#include "util/memory.h"

#include <err.h>
#include <stdio.h>
#include <string.h>

void out_of_memory(void)
{
    errx(EXIT_FAILURE, "out of memory");
}

char *text_copy(const char *text)
{
    return must(strdup(text));
}

char *text_format_list(const char *format, va_list arguments)
{
    char *text;
    return must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);
    return text;
}
