#include "agent/process/chains.h"

#include "agent/os/compiler.h"

bool chains_open(struct chains *chains, uint32_t capacity)
{
    return table_open(&chains->heads, sizeof(uint32_t), capacity) &&
           table_open(&chains->links, sizeof(struct chain_link), capacity) &&
           table_append(&chains->heads, 1);
}

static void push(const struct chains *chains, uint32_t id)
{
    uint32_t *head = chains_head(chains, chains_link(chains, id)->key);

    chains_link(chains, id)->next = *head;
    *head = id + 1;
}

/* Where there is no room for this, the chains only get longer. */
static SLOW_PATH void double_heads(struct chains *chains)
{
    uint32_t count = chains->heads.count;

    if (!table_append(&chains->heads, count))
        return;
    for (uint32_t *head = chains->heads.items; count > 0; count--, head++) {
        uint32_t next = *head;

        head[0] = head[chains->heads.count / 2] = 0;
        while (next) {
            uint32_t id = next - 1;

            next = chains_link(chains, id)->next;
            push(chains, id);
        }
    }
}

bool chains_add(struct chains *chains, uintptr_t address, uint32_t id)
{
    chains_remove(chains, id);
    if (id >= chains->links.count) {
        if (!table_append(&chains->links, id + 1 - chains->links.count))
            return false;
        if (id >= chains->heads.count && table_has_room(&chains->heads, chains->heads.count))
            double_heads(chains);
    }
    chains_link(chains, id)->key = chains_key(address);
    push(chains, id);
    return true;
}

void chains_remove(struct chains *chains, uint32_t id)
{
    if (id >= chains->links.count || !chains_link(chains, id)->key)
        return;

    struct chain_link *link = chains_link(chains, id);
    uint32_t *next = chains_head(chains, link->key);
    while (*next && *next != id + 1)
        next = &chains_link(chains, *next - 1)->next;
    if (*next)
        *next = link->next;
    link->key = 0;
}
