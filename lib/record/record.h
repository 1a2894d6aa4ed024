/* What one step left on one node: the content of a node-*.json file. docs/files.md describes it.
 * Sizes are bytes, and times are seconds since the step began unless they end in _at. */
#ifndef MALT_DUMP_RECORD_RECORD_H
#define MALT_DUMP_RECORD_RECORD_H

#include <jansson.h>
#include <stdio.h>

#include "lib/base/error.h"
#include "lib/system/job.h"
#include "lib/system/limit.h"
#include "lib/system/proc.h"

#define RECORD_FORMAT 1
#define RECORD_PREFIX "node-"

enum trigger {
    TRIGGER_RSS, /* these four are in the order of enum process_level */
    TRIGGER_VIRT,
    TRIGGER_REQ,
    TRIGGER_STACK,
    TRIGGER_FULL,
    TRIGGER_ALLOCATION_COUNT,
    TRIGGER_SECONDS,
    TRIGGER_SIGNAL,
    TRIGGER_EXIT,
    TRIGGER_SNAPSHOT,
    TRIGGER_STATUS,
    TRIGGER_PEER,     /* the step failed on another node */
    TRIGGER_PROFILE,  /* not a dump, but MALT profiles that were read */
    TRIGGER_OOM_KILL, /* the first of the failures */
    TRIGGER_ALLOCATION_FAILURE,
    TRIGGER_LOCK_FAILURE,
    TRIGGER_STACK_OVERFLOW,
    TRIGGER_KILLED,
    TRIGGER_COUNT
};

extern const char *const trigger_names[TRIGGER_COUNT + 1];
extern const char *const limit_source_names[];

static inline bool trigger_is_failure(enum trigger trigger)
{
    return trigger >= TRIGGER_OOM_KILL;
}

static inline bool trigger_is_per_process(enum trigger trigger)
{
    return trigger <= TRIGGER_STACK || trigger == TRIGGER_ALLOCATION_COUNT;
}

static inline bool trigger_is_kill(enum trigger trigger)
{
    return trigger == TRIGGER_OOM_KILL || trigger == TRIGGER_KILLED;
}

enum naming {
    NAMING_UNTRIED,        /* or there was no memory or time for it */
    NAMING_MISSING,        /* the file cannot be read */
    NAMING_CHANGED,        /* it is not the file that ran */
    NAMING_SYMBOLS_SO_FAR, /* there was no memory for its debug information */
    NAMING_SYMBOLS,        /* it has no debug information */
    NAMING_LINES
};

struct module {
    char *path, *build_id;
    uint64_t file_stamp;
    uint32_t naming;
};

struct place {
    char *function, *file;
    uint32_t line;
};

enum { NO_MODULE = -1, NO_FRAME = -1 };

struct frame {
    int32_t module;   /* NO_MODULE for a script's line, and for code outside any file */
    uint64_t address; /* as the ELF file numbers it; for data, from the file's lowest address */
    bool is_data, is_script;
    struct place *places; /* innermost first, since calls may have been inlined */
    size_t place_count;
};

struct stack {
    uint32_t *frames;
    size_t frame_count;
    bool cut;
};

struct site {
    uint32_t stack;
    bool is_mapping;
    uint64_t live, live_error; /* requested bytes, and one standard deviation */
    uint64_t at_peak;
    uint64_t blocks, allocations;
    uint64_t resident, resident_low, resident_high;
    uint32_t *history_kib; /* live, at the end of each of the process's slots */
    size_t history_length;
};

/* Of a process's private resident memory. */
struct parts {
    uint64_t heap, mappings, retained, stacks, statics, copied;
};

struct failure {
    uint32_t count; /* 0 if there was none */
    uint32_t call;
    int32_t error, thread;
    bool is_openmp; /* the thread is one of an OpenMP runtime's */
    bool went_on;   /* it allocated again, and then exited by itself */
    uint32_t stack;
    uint64_t size;
    uint64_t address_space_limit, data_limit, lock_limit, stack_limit; /* 0 if unlimited */
    uint64_t virtual_size, data_size, resident, locked, mapping_count, largest_gap;
};

enum fate { FATE_RUNNING, FATE_ENDED, FATE_MAYBE_VICTIM, FATE_VICTIM };

struct process {
    int32_t pid, parent, rank;
    char *step, *command;
    uint32_t fate;
    bool is_subject; /* of a per-process trigger */
    bool forked, outside_limit, has_ledger, exact;
    double started_s, age_s;
    uint32_t threads;
    char *cpus, *numa_nodes;
    bool is_numa_bound, has_sparse_huge_pages;
    struct proc_memory memory; /* when it was last seen */
    uint64_t held; /* its private resident memory at the dump, shared pages counted once */
    struct parts parts;
    bool has_look;
    double look_age_s;    /* of the last look at its page tables */
    int32_t static_frame; /* somewhere in its resident static data */
    uint64_t deepest_stack;
    uint64_t live, peak_live, interval, own;
    uint32_t gaps; /* enum ledger_gap */
    char *allocator, *profile;
    struct failure *failures; /* the latest, if it is what ended the process */
    size_t failure_count;
    double slot_s;
    struct site *sites;
    size_t site_count;
};

struct shared_file {
    char *path;
    uint64_t size;
    int32_t holder; /* a pid, or 0 */
};

struct moment {
    double time_s;
    struct usage usage;
};

struct dump {
    uint32_t number, trigger;
    char detail[96];
    double time_s;
    struct limit limit;
    bool hit_limit; /* for a kill: this limit caused it */
    uint32_t kills;
    uint64_t used, peak, node_available;
    struct usage usage; /* at the last look before the dump */
    double usage_age_s;
    uint64_t own, scheduler; /* the memory of our helpers, and of Slurm's */
    uint32_t unlisted_processes;
    struct moment *approach; /* the latest changes of `used` */
    size_t approach_length;
    struct shared_file *shared_files;
    size_t shared_file_count;
    struct process *processes; /* victims first, then the largest */
    size_t process_count;
    struct stack *stacks;
    size_t stack_count;
    struct frame *frames;
    size_t frame_count;
    struct module *modules;
    size_t module_count;
};

struct numa_node {
    int32_t index;
    uint64_t memory, free;
};

struct machine {
    uint64_t memory, free_at_start, cache_at_start;
    uint32_t cpus;
    struct numa_node *numa_nodes;
    size_t numa_node_count;
    uint64_t max_map_count;
    uint32_t overcommit_mode, cgroup_version;
    char huge_page_mode[16];
};

/* The detail of a kill that took malt-dump too, so that nobody saw who did it; and of an exit
 * before which a process with no agent may have grown between two looks. */
#define DETAIL_UNSEEN "unseen"

/* The detail of an exit by a signal, or with a status other than 0. */
#define DETAIL_FAILED "failed"

struct record {
    uint32_t format;
    char tool[32];
    struct job job;
    bool finished;
    double updated_at;
    uint32_t kills;
    uint32_t undumped_failures; /* processes, after the first few dumps of their kind */
    struct machine machine;
    struct moment *timeline; /* the highest use in each stretch */
    size_t timeline_length;
    struct dump *dumps;
    size_t dump_count;
};

/* Writes the record's own fields, then the first `kept` dumps of an earlier file of it, then the
 * dump if there is one. Earlier dumps are copied, so that a writer holds only one in memory. */
void record_write(FILE *file, const struct record *record, FILE *earlier, size_t kept,
                  const struct dump *dump);

/* Every index in the result is in range. */
int record_read(const json_t *json, struct record *record, struct error *err);

/* For the process that finds names, which sends frames back as JSON. */
extern const struct schema frame_schema;

void record_clear(struct record *record);
void dump_clear(struct dump *dump);

/* The last process takes its place. */
void dump_remove_process(struct dump *dump, struct process *process);

/* Of a dump that was read, frees all processes but those that a list of dumps or victims names. */
void dump_drop_details(struct dump *dump);

static inline bool process_is_victim(const struct process *process)
{
    return process->fate >= FATE_MAYBE_VICTIM;
}

#endif
