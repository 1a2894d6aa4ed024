/* The agent's own memcpy and its like, hidden from the program. ThreadSanitizer intercepts the C
 * library's, and as it cannot see the agent's lock it would report races in the agent's tables. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

__asm__(".hidden memcpy, memmove, memset, memcmp");

typedef uint64_t chunk __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t word __attribute__((aligned(1), may_alias));

/* Keeps the compiler from turning a loop into a call of the function that it is in. */
#define KEEP_LOOP(pointer) __asm__("" : "+r"(pointer))

void *memmove(void *destination, const void *source, size_t size)
{
    char *to = destination;
    const char *from = source;

    if ((uintptr_t)to - (uintptr_t)from < size) {
        for (; size >= sizeof(chunk); size -= sizeof(chunk)) {
            KEEP_LOOP(to);
            ((chunk *)(to + size))[-1] = ((const chunk *)(from + size))[-1];
        }
        for (; size > 0; size--) {
            KEEP_LOOP(to);
            to[size - 1] = from[size - 1];
        }
        return destination;
    }
    size_t at = 0;
    for (; size - at >= sizeof(chunk); at += sizeof(chunk)) {
        KEEP_LOOP(to);
        *(chunk *)(to + at) = *(const chunk *)(from + at);
    }
    for (; at < size; at++) {
        KEEP_LOOP(to);
        to[at] = from[at];
    }
    return destination;
}

__typeof__(memcpy) memcpy __attribute__((alias("memmove")));

void *memset(void *destination, int value, size_t size)
{
    char *to = destination;
    size_t at = 0;

    for (; size - at >= sizeof(word); at += sizeof(word)) {
        KEEP_LOOP(to);
        *(word *)(to + at) = (uint8_t)value * (UINT64_MAX / UINT8_MAX);
    }
    for (; at < size; at++) {
        KEEP_LOOP(to);
        to[at] = (char)value;
    }
    return destination;
}

int memcmp(const void *first, const void *second, size_t size)
{
    const uint8_t *a = first;
    const uint8_t *b = second;
    size_t at = 0;

    while (size - at >= sizeof(word) && *(const word *)(a + at) == *(const word *)(b + at))
        at += sizeof(word);
    while (at < size && a[at] == b[at])
        at++;
    return at < size ? a[at] - b[at] : 0;
}
