#include "agent/stack/rule_cache.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/process/state.h"

enum { SET_BITS = 11, WAYS = 3, LEAST_FREE_BYTES = 16 << 20 };

/* Any process may be writing it, or have been killed while it did. So a rule counts only if the
 * check is that of the key and the rule together. */
struct rule_set {
    _Alignas(64) uint64_t checks[WAYS];
    struct recipe recipes[WAYS][3];
    uint8_t kinds[WAYS];
    uint8_t writes;
};

_Static_assert(sizeof(struct rule_set) << SET_BITS == RULE_CACHE_SIZE, "the sets fill the file");

static bool is_whole(const struct stat *status)
{
    return status->st_size == RULE_CACHE_SIZE && status->st_blocks >= RULE_CACHE_SIZE / 512;
}

/* A write must never raise SIGBUS. In tmpfs a page that has been read is there for good, whereas a
 * disk can be full by the time that it is written. And the ledgers need the room more. */
static bool may_create(void)
{
    struct statfs spool;

    return syscall(SYS_statfs, image.spool, &spool) == 0 && spool.f_type == TMPFS_MAGIC &&
           (spool.f_blocks == 0 || spool.f_bavail * (uint64_t)spool.f_bsize >= LEAST_FREE_BYTES);
}

static bool make_whole(const char *path, const struct rule_set *sets)
{
    return syscall(SYS_fchmodat, AT_FDCWD, path, 0600) == 0 &&
           syscall(SYS_truncate, path, RULE_CACHE_SIZE) == 0 &&
           kernel_can_read_all((uintptr_t)sets, RULE_CACHE_SIZE);
}

void rule_cache_open(void)
{
    char path[SPOOL_PATH_SIZE + sizeof "/" RULE_CACHE_NAME];
    struct stat status;

    stpcpy(stpcpy(path, image.spool), "/" RULE_CACHE_NAME);
    int fd = kernel_open(path, O_RDWR | O_NOFOLLOW);
    if (fd < 0 && may_create())
        fd = kernel_open(path, O_RDWR | O_NOFOLLOW | O_CREAT);
    if (fd < 0)
        return;

    agent.rule_cache = region_map(RULE_CACHE_SIZE, fd, 0);
    if (!kernel_close_if_at(fd, path, &status) || !agent.rule_cache ||
        !(is_whole(&status) || (may_create() && make_whole(path, agent.rule_cache))))
        rule_cache_close();
}

void rule_cache_close(void)
{
    region_unmap(agent.rule_cache, RULE_CACHE_SIZE);
    agent.rule_cache = NULL;
}

static struct rule_set *set_of(uint64_t key)
{
    return agent.rule_cache ? agent.rule_cache + (key >> (64 - SET_BITS)) : NULL;
}

static uint64_t check_of(uint64_t key, const struct frame_rule *rule)
{
    uint64_t words[2];

    _Static_assert(sizeof words == sizeof *rule, "the check covers all of a rule");
    memcpy(words, rule, sizeof words);
    return hash_word(hash_word(hash_word(1, key), words[0]), words[1]);
}

bool rule_cache_get(uint64_t key, struct frame_rule *rule)
{
    const volatile struct rule_set *set = set_of(key);

    for (int way = 0; set && way < WAYS; way++) {
        const volatile struct recipe *recipes = set->recipes[way];
        struct frame_rule found = {recipes[0], recipes[1], recipes[2], set->kinds[way]};

        if (set->checks[way] == check_of(key, &found)) {
            *rule = found;
            return true;
        }
    }
    return false;
}

void rule_cache_put(uint64_t key, const struct frame_rule *rule)
{
    struct rule_set *set = set_of(key);

    if (!set)
        return;
    unsigned way = set->writes % WAYS;
    set->writes = (uint8_t)(way + 1);
    set->recipes[way][0] = rule->sp;
    set->recipes[way][1] = rule->pc;
    set->recipes[way][2] = rule->fp;
    set->kinds[way] = (uint8_t)rule->kind;
    set->checks[way] = check_of(key, rule);
}
