#ifndef MALT_DUMP_DIAGNOSE_DIAGNOSE_PRIVATE_H
#define MALT_DUMP_DIAGNOSE_DIAGNOSE_PRIVATE_H

#include "lib/base/number.h"
#include "lib/base/printable.h"
#include "lib/diagnose/verdict.h"

/* The processes of a dump that count against its limit. */
#define EACH_PROCESS(process, dump)                                          \
    for (const struct process *process = (dump)->processes;                  \
         (process) < (dump)->processes + (dump)->process_count; (process)++) \
        if (!(process)->outside_limit)

/* trend.c */
struct trend {
    bool is_steady; /* it grew, step by step, until the end */
    uint64_t gain;
    double rate;
};
struct trend trend_of(const struct process *process, const struct site *site, double full_s);
uint64_t trend_live_before(const struct process *process, const struct site *site, double time_s);
double trend_time_full(const struct dump *dump);
struct burst trend_find_burst(const struct dump *dump, double full_s);

/* merge.c */
void merge_sites(struct verdict *verdict);
struct amounts merge_amounts(const struct verdict *verdict, const struct view *view,
                             const struct process *process, const struct site *site);
void merge_ranks(struct verdict *verdict);
void merge_order_sites(struct verdict *verdict);
struct spread spread_of(uint64_t *values, size_t count); /* sorts them */

/* account.c */
void account_for_limit(struct verdict *verdict);

/* notes.c */
void notes_add_all(struct verdict *verdict);

/* advice.c: writes into a cause's advice and request how to get that much on the principal node. */
enum certainty { ENOUGH, AT_LEAST, GUESS };
void advise_request(const struct verdict *verdict, uint64_t bytes, enum certainty certainty,
                    struct cause *cause);
bool advice_fits_node(const struct verdict *verdict, uint64_t bytes);
void advise_healthy_job(struct verdict *verdict);

/* A rule fills in the cause and returns true if it holds. Causes rank by their weight: the bytes
 * that they explain, raised for those that say more than where the memory was. */
typedef bool rule_fn(const struct verdict *verdict, struct cause *cause);
#define DECISIVE 1e30

/* rules_sites.c */
rule_fn rule_growth, rule_spike, rule_imbalance, rule_replicated, rule_too_small;

/* rules_parts.c */
rule_fn rule_shared_memory, rule_fork_copy, rule_retention, rule_thread_stacks, rule_dirty_cache,
    rule_huge_pages, rule_runtime_heap, rule_unexplained;

/* rules_node.c */
rule_fn rule_numa_bound, rule_node_short;

/* rules_refusal.c */
rule_fn rule_bad_size, rule_map_count, rule_address_space, rule_locked_memory, rule_stack_overflow;

#define SAY(cause, ...) text_append((cause)->text, sizeof(cause)->text, __VA_ARGS__)
#define ADVISE(cause, ...) text_append((cause)->advice, sizeof(cause)->advice, __VA_ARGS__)

/* Whether bytes are at least that percentage of what the principal node held. */
static inline bool is_share(const struct verdict *verdict, uint64_t bytes, unsigned percent)
{
    return bytes > 0 && bytes >= verdict->parts_total / 100 * percent;
}

#endif
