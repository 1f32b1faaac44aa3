/* Measures each daemon's real use of the heap. The linker sends allocation here (--wrap). */
#include "test/sim/sim.h"

#include <malloc.h>

#include "util/memory.h"

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);
char *__real_strdup(const char *text);
void __real_free(void *memory);

static size_t *charged;

void heap_charge(size_t *account)
{
    charged = account;
}

void *own_malloc(size_t size)
{
    return must(__real_malloc(size));
}

void own_free(void *memory)
{
    __real_free(memory);
}

static void *charge(void *memory)
{
    if (charged && memory)
        *charged += malloc_usable_size(memory);
    return memory;
}

static void *refund(void *memory)
{
    if (charged && memory)
        *charged -= malloc_usable_size(memory);
    return memory;
}

void *__wrap_malloc(size_t size)
{
    return charge(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size)
{
    return charge(__real_calloc(count, size));
}

void *__wrap_realloc(void *memory, size_t size)
{
    return charge(__real_realloc(refund(memory), size));
}

void *__wrap_reallocarray(void *memory, size_t count, size_t size)
{
    return __wrap_realloc(memory, count * size);
}

char *__wrap_strdup(const char *text)
{
    return charge(__real_strdup(text));
}

void __wrap_free(void *memory)
{
    __real_free(refund(memory));
}
