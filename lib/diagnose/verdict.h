/* What a job's records add up to. This is a function of the records alone, and every output format
 * is a view of it. It points into them, so they must outlive it. */
#ifndef MALT_DUMP_DIAGNOSE_VERDICT_H
#define MALT_DUMP_DIAGNOSE_VERDICT_H

#include "lib/diagnose/call_path.h"

struct view {
    const struct record *record;
    const struct dump *dump;
};

/* Which figure of a site matters, given what happened. BY_PEAK is what was resident at the peak. */
enum measure { BY_RESIDENT, BY_REQUESTED, BY_PEAK, BY_REQUESTED_PEAK };

static inline bool measure_is_resident(enum measure measure)
{
    return measure == BY_RESIDENT || measure == BY_PEAK;
}

static inline bool measure_is_at_peak(enum measure measure)
{
    return measure >= BY_PEAK;
}

struct amounts {
    uint64_t resident, low, high, live, at_peak, blocks, allocations;
    double variance;
    uint64_t growing; /* resident in the processes where it grew steadily to the end */
    uint64_t gain;    /* over that stretch */
    double rate;      /* bytes a second */
    uint64_t burst;   /* gained since the verdict's burst began */
    uint64_t late;    /* requested in the last moments of a longer run */
};

/* One process's part of a site. */
struct holding {
    const struct process *process;
    uint64_t resident, live;
    bool is_here;
};

/* Over the processes that have any. */
struct spread {
    size_t count;
    uint64_t least, median, most;
};

struct merged_site {
    struct call_path path; /* of its heaviest stack */
    uint64_t heaviest;
    bool is_mapping, is_estimate;
    double look_age_s; /* the oldest; negative if some process's page tables were never seen */
    struct amounts all, here; /* on all nodes, and on the principal one */
    struct holding *holdings;
    size_t holding_count;
    struct spread per_process;
    size_t precedence; /* the place of the first cause that names it */
};

enum part {
    PART_HEAP,
    PART_RETAINED,
    PART_MAPPINGS,
    PART_STACKS,
    PART_STATIC,
    PART_COPIED,
    PART_SHARED,
    PART_KERNEL,
    PART_DIRTY,
    PART_SCHEDULER,
    PART_OWN,
    PART_UNEXPLAINED,
    PART_COUNT
};

struct part_name {
    const char *key, *label;
};
extern const struct part_name part_names[PART_COUNT];

enum { SENTENCE_SIZE = 900 };

struct cause {
    const char *kind;
    char text[SENTENCE_SIZE];
    char advice[SENTENCE_SIZE];
    char request[64]; /* the option that the advice names, if any */
    double weight;
    struct merged_site *site;
};

struct process_ref {
    struct view view;
    const struct process *process;
};

struct rank_summary {
    struct spread held;
    struct process_ref *by_size; /* all of them, largest first */
    size_t outlier_count;        /* the first so many are at twice the median and more */
};

struct burst {
    bool exists;
    double began_s, lasted_s;
    uint64_t baseline;
};

/* Narrows what the verdict is about. A zeroed one does not. */
struct focus {
    const char *step, *node;
    bool is_step_alone; /* or else other steps add the nodes that it lacks, as under mpirun */
    uint32_t dump;
    bool has_rank;
    int32_t rank;
};

struct verdict {
    struct focus focus;
    const struct record *records;
    size_t record_count;
    struct view
        principal;      /* the first kill, else the first failure, else the fullest node's last */
    struct view *nodes; /* a dump of each node, at about that time; the principal first */
    size_t node_count, failed_node_count;
    bool has_failed;
    bool lacks_files; /* so what looks like a healthy job may have failed */
    enum measure measure;
    uint64_t peak;
    double full_s; /* when the principal node came within a few percent of its last figure */
    struct burst burst;
    struct process_ref *victims;
    size_t victim_count;
    struct rank_summary ranks;
    uint64_t parts[PART_COUNT], parts_total;
    struct merged_site **sites; /* most important first */
    size_t site_count;
    struct cause *causes; /* likewise */
    size_t cause_count;
    char advice[SENTENCE_SIZE], request[64];
    char **notes; /* what limits the verdict */
    size_t note_count;
};

/* NULL if no dump is in focus. */
struct verdict *verdict_create(const struct record *records, size_t count,
                               const struct focus *focus);
void verdict_destroy(struct verdict *verdict);

/* Frees what no verdict with this focus needs of a record that was read. */
void verdict_trim(struct record *record, const void *focus);

void verdict_note(struct verdict *verdict, const char *format, ...) PRINTF_LIKE(2);

/* "ok", "incomplete", or the name of the failure. */
const char *verdict_outcome(const struct verdict *verdict);

uint64_t amounts_measured(const struct amounts *amounts, enum measure measure);

/* Whether a site is so small a part of what was in use that it explains nothing. */
bool verdict_site_is_trifle(const struct verdict *verdict, const struct merged_site *site);

/* How fast the use of the limit has been rising of late, in bytes a second. 0 if it has not. */
double dump_recent_rate(const struct dump *dump);

/* "rank 16, pid 187374, ./run.exe" */
struct phrase process_phrase(const struct process *process);

#endif
