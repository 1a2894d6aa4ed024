/* churn PAIRS THREADS [LIVE_MIB]: malloc/free pairs of 16..512 B from 64 call paths, ~12 frames
 * deep. PAIRS is per thread. Each thread keeps a ring of 1024 live blocks. LIVE_MIB more stay live,
 * in blocks of 4 KiB. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#define NI __attribute__((noipa))
#define KEEP(p) __asm__ volatile("" : "+r"(p)) /* defeats tail calls */
static NI void *leaf(size_t n)
{
    char *p = malloc(n);
    p[0] = 1;
    return p;
}
#define PAD(name, next)                        \
    static NI void *name(unsigned k, size_t n) \
    {                                          \
        void *p = next;                        \
        KEEP(p);                               \
        return p;                              \
    }
PAD(pad0, leaf(n))
PAD(pad1, pad0(k, n))
PAD(l0a, pad1(k, n))
PAD(l0b, pad1(k, n))
typedef void *(*step)(unsigned, size_t);
#define LEVEL(i, j)                                 \
    static const step t##j[2] = {l##j##a, l##j##b}; \
    PAD(l##i##a, t##j[k >> j & 1](k, n)) PAD(l##i##b, t##j[k >> j & 1](k, n))
LEVEL(1, 0) LEVEL(2, 1) LEVEL(3, 2) LEVEL(4, 3) LEVEL(5, 4) static const step t5[2] = {l5a, l5b};
static long pairs;
static NI void *worker(void *arg)
{
    void *ring[1024] = {0};
    uint64_t s = 0x9e3779b97f4a7c15u + (uintptr_t)arg;
    for (long i = 0; i < pairs; i++) {
        s ^= s << 13;
        s ^= s >> 7;
        s ^= s << 17;
        unsigned k = (i >> 4) & 63; /* 16 in a row per path keeps the baseline well predicted */
        free(ring[i & 1023]);
        ring[i & 1023] = t5[k >> 5](k, 16 + (s >> 20) % 497);
    }
    for (int i = 0; i < 1024; i++)
        free(ring[i]);
    return 0;
}
int main(int c, char **v)
{
    pairs = c > 1 ? atol(v[1]) : 20000000;
    int n = c > 2 ? atoi(v[2]) : 1;
    pthread_t t[64];
    if (n < 1 || n > 64)
        return 2;
    for (long blocks = c > 3 ? atol(v[3]) * 256 : 0; blocks > 0; blocks--) {
        void *block = malloc(4096);
        KEEP(block);
    }
    for (long i = 1; i < n; i++)
        pthread_create(t + i, 0, worker, (void *)i);
    worker(0);
    for (int i = 1; i < n; i++)
        pthread_join(t[i], 0);
    return 0;
}
