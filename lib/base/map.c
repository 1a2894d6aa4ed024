#include "lib/base/map.h"

#include <stdlib.h>

#include "lib/base/hash.h"
#include "lib/base/memory.h"

struct map_slot {
    uint64_t key;
    size_t position_plus_one;
};

static struct map_slot *slot_for(const struct map *map, uint64_t key)
{
    for (size_t at = hash_word(0, key) >> 32;; at++) {
        struct map_slot *slot = &map->slots[at & (map->capacity - 1)];

        if (slot->position_plus_one == 0 || slot->key == key)
            return slot;
    }
}

static void grow(struct map *map)
{
    struct map old = *map;

    map->capacity = old.capacity ? 2 * old.capacity : 64;
    map->slots = memory_zeroed(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].position_plus_one)
            *slot_for(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

bool map_find(const struct map *map, uint64_t key, size_t *position)
{
    size_t found = map->capacity ? slot_for(map, key)->position_plus_one : 0;

    if (found)
        *position = found - 1;
    return found != 0;
}

size_t map_intern(struct map *map, uint64_t key, size_t next)
{
    if (4 * map->count >= 3 * map->capacity)
        grow(map);
    struct map_slot *slot = slot_for(map, key);
    if (slot->position_plus_one == 0) {
        *slot = (struct map_slot){key, next + 1};
        map->count++;
    }
    return slot->position_plus_one - 1;
}

void map_clear(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
