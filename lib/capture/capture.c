#include "lib/capture/capture.h"

#include <stdlib.h>
#include <string.h>

#include "config.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/number.h"
#include "lib/capture/machine.h"
#include "lib/capture/members.h"
#include "lib/capture/sites.h"
#include "lib/inspect/shared.h"

enum { SITES_PER_DUMP = 1536, MIN_SITES = 8, MAX_SITES = 128, MAX_SHARED_FILES = 8 };
enum { MAX_PROCESSES = 1024, MAX_KEPT_LEDGER_BYTES = 2 << 20, LOOKING_US = 400 * MILLISECOND };

static double since_start(const struct state *state, uint64_t time_us)
{
    return clock_seconds(excess(time_us, state->plan.started_us));
}

void capture_record(struct record *record, const struct state *state, uint32_t level)
{
    const struct gauge *gauge = &state->gauges[level];
    struct usage node;

    *record =
        (struct record){.format = RECORD_FORMAT,
                        .tool = PACKAGE_NAME "-" PACKAGE_VERSION,
                        .job = state->plan.job,
                        .finished = state->is_concluded,
                        .updated_at = clock_seconds(clock_read_us(CLOCK_REALTIME)),
                        .kills = state->job_kills,
                        .undumped_failures = state->undumped_failures,
                        .machine = {.memory = proc_read_node_usage(&node),
                                    .free_at_start = state->node_free_at_start,
                                    .cache_at_start = state->node_cache_at_start,
                                    .cgroup_version = (uint32_t)state->plan.limits.tree.version}};
    machine_read_settings(&record->machine);
    for (uint64_t i = 0; i < gauge->timeline_length; i++)
        *ARRAY_PUSH(record->timeline, record->timeline_length) =
            (struct moment){clock_seconds(min((i + 1) << gauge->timeline_shift,
                                              excess(gauge->time_us, state->plan.started_us))),
                            gauge->timeline[i]};
}

static void describe_event(struct dump *dump, const struct state *state, const struct event *event)
{
    const struct gauge *gauge = &state->gauges[event->level];
    /* The reading that is taken as a kill is noticed shows what came after it. */
    uint64_t last_us = event->trigger == TRIGGER_OOM_KILL ? event->usage_us : event->time_us;

    dump->number = event->number;
    dump->trigger = event->trigger;
    text_copy(dump->detail, sizeof dump->detail, event->detail);
    dump->time_s = since_start(state, event->time_us);
    dump->limit = state->plan.limits.levels[event->level];
    dump->hit_limit = event->hit_limit;
    dump->kills = event->kills;
    dump->used = event->hit_limit ? dump->limit.hard_bytes : event->fill;
    dump->peak = max(gauge->peak, dump->used);
    dump->node_available = event->node_available;
    dump->usage = event->usage;
    dump->usage_age_s = clock_seconds(excess(event->time_us, event->usage_us));
    for (uint32_t i = (uint32_t)excess(gauge->approach_count, APPROACH_LENGTH);
         i < gauge->approach_count; i++)
        if (gauge->approach[i % APPROACH_LENGTH].time_us <= last_us)
            *ARRAY_PUSH(dump->approach, dump->approach_length) =
                (struct moment){since_start(state, gauge->approach[i % APPROACH_LENGTH].time_us),
                                {.used = gauge->approach[i % APPROACH_LENGTH].used}};
}

static uint64_t zero_if_unlimited(uint64_t limit)
{
    return limit == UINT64_MAX ? 0 : limit;
}

static void add_failure(struct capture *capture, struct process *process,
                        const struct ledger *ledger)
{
    const struct ledger_status *status = &ledger->header.status;
    const struct ledger_failure *failure = &ledger->header.failure;

    *ARRAY_PUSH(process->failures, process->failure_count) = (struct failure){
        .count = failure->count,
        .call = failure->call,
        .error = failure->error,
        .thread = failure->tid,
        .is_openmp = failure->is_openmp != 0,
        .went_on = status->end == LEDGER_EXITED && failure->later_bytes >= ERROR_MESSAGE_BYTES,
        .stack = builder_stack(&capture->builder, ledger, failure->frames, failure->depth, false),
        .size = failure->size,
        .address_space_limit = zero_if_unlimited(failure->address_space_limit),
        .data_limit = zero_if_unlimited(failure->data_limit),
        .lock_limit = zero_if_unlimited(failure->lock_limit),
        .stack_limit = zero_if_unlimited(failure->stack_limit),
        .virtual_size = failure->virtual_bytes,
        .data_size = failure->data_bytes,
        .resident = failure->resident_bytes,
        .locked = failure->locked_bytes,
        .mapping_count = failure->mapping_count,
        .largest_gap = failure->largest_gap};
    process->held = max(process->held, excess(failure->resident_bytes,
                                              excess(process->memory.resident, process->held)));
}

/* Memory that is pinned for a network card is refused by its driver, in no call that we see. */
static void add_full_lock_limit(struct capture *capture, struct process *process,
                                const struct watched *watched)
{
    *ARRAY_PUSH(process->failures, process->failure_count) =
        (struct failure){.call = CALL_MLOCK,
                         .stack = builder_stack(&capture->builder, NULL, NULL, 0, true),
                         .lock_limit = watched->lock_limit,
                         .locked = watched->status.memory.locked};
}

static void describe_process(struct process *process, const struct member *member,
                             const struct state *own, const struct event *event)
{
    const struct watched *watched = member->watched;
    uint64_t started = watched->ledger[0] ? watched->ledger_started_us : watched->origin.started_us;
    uint64_t ended = member->status_fd >= 0 ? clock_now_us() : event->time_us;

    if (watched_has_exit_record(watched))
        ended = started + watched->totals.ended_us;
    else if (!watched->is_alive)
        ended = min(ended, watched->gone_us);
    *process = (struct process){
        .pid = watched->pid,
        .parent = watched->parent,
        .rank = watched->rank,
        .step = memory_string(member->state->plan.job.step),
        .command = memory_string(watched->command),
        .fate = member->fate,
        .is_subject = member->is_subject,
        .forked = watched->origin.forked,
        .outside_limit = member->is_outside,
        .started_s = since_start(own, started),
        .age_s = clock_seconds(excess(ended, started)),
        .threads = watched->status.threads,
        .cpus = memory_string(watched->status.cpus),
        .numa_nodes = memory_string(watched->scan.bound_nodes[0] ? watched->scan.bound_nodes
                                                                 : watched->status.memory_nodes),
        .has_sparse_huge_pages = watched->scan.has_sparse_huge_pages,
        .memory = watched->status.memory,
        .held = member->held,
        .has_look = watched->scan.time_us > 0,
        .look_age_s =
            watched->scan.time_us ? clock_seconds(excess(ended, watched->scan.time_us)) : 0,
        .static_frame = NO_FRAME,
        .deepest_stack = watched->deepest_stack.used,
        .gaps = member->ledger_fd >= 0 && !member->ledger ? GAP_DAMAGED : 0};
}

static void describe_ledger(struct process *process, const struct ledger *ledger)
{
    const struct ledger_status *status = &ledger->header.status;

    process->has_ledger = true;
    process->exact = status->interval == 0 && ledger->header.identity.exact;
    process->live = status->live_bytes;
    process->peak_live = max(status->peak_bytes, status->live_bytes);
    process->interval = status->interval;
    process->own = status->own_bytes;
    process->gaps = status->gaps;
    process->allocator = memory_string(path_base(ledger->header.identity.allocator));
}

static void look_again(struct member *member, const struct event *event)
{
    struct scan_request request = state_scan_request(member->state, member->watched, &event->usage);

    request.status_fd = member->status_fd;
    request.ledger_fd = member->ledger_fd;
    request.ledger = member->ledger;
    if (page_scan_take(&request, &member->watched->scan))
        member->held = member->watched->scan.own;
}

static void add_process(struct capture *capture, struct member *member, const struct state *own,
                        const struct event *event)
{
    struct process *process = ARRAY_PUSH(capture->dump.processes, capture->dump.process_count);
    const struct page_scan *look = &member->watched->scan;
    bool is_prominent = member == capture->members;
    bool has_failed = member->fate == FATE_VICTIM && !trigger_is_kill(event->trigger);

    describe_process(process, member, own, event);
    if (member->ledger)
        describe_ledger(process, member->ledger);
    if (member->was_refused && member->ledger)
        add_failure(capture, process, member->ledger);
    else if (has_failed && event->trigger == TRIGGER_LOCK_FAILURE)
        add_full_lock_limit(capture, process, member->watched);
    if (look->static_path[0])
        process->static_frame = (int32_t)builder_data_frame(
            &capture->builder, look->static_path, look->static_stamp, look->static_offset);
    /* Nothing says how much it held if it was cut down after it last allocated, and unseen. */
    const struct watched *watched = member->watched;
    bool is_held_known = member->status_fd >= 0 || event->hit_limit || process->failure_count > 0 ||
                         watched->totals.peak_resident_bytes > 0 ||
                         watched->seen_us >= watched->ledger_started_us + watched->totals.last_us;
    sites_capture(
        &capture->builder, process, member->ledger_fd, member->ledger, look, is_held_known,
        is_prominent ? MAX_SITES
                     : clamp(SITES_PER_DUMP / capture->member_count, MIN_SITES, MAX_SITES));
}

static void add_shared_file(const char *path, uint64_t size, void *argument)
{
    struct dump *dump = argument;

    for (size_t i = 0; i < dump->shared_file_count; i++) {
        if (strcmp(dump->shared_files[i].path, path) == 0) {
            dump->shared_files[i].size = max(dump->shared_files[i].size, size);
            return;
        }
    }
    if (size > 0)
        *ARRAY_PUSH(dump->shared_files, dump->shared_file_count) =
            (struct shared_file){memory_string(path), size, 0};
}

static int by_size(const void *a, const void *b)
{
    return descending(((const struct shared_file *)a)->size, ((const struct shared_file *)b)->size);
}

static void find_shared_files(struct capture *capture, const struct state *state)
{
    const char *folders[] = {"/dev/shm", "/tmp", getenv("TMPDIR"), state->plan.workdir};
    struct dump *dump = &capture->dump;
    double earliest = state->plan.job.started_at;

    for (size_t i = 0; i < capture->member_count; i++) {
        const struct watched *watched = capture->members[i].watched;
        size_t before = dump->shared_file_count;

        if (capture->members[i].state->plan.job.started_at < earliest)
            earliest = capture->members[i].state->plan.job.started_at;
        add_shared_file(watched->scan.shared_path, watched->scan.shared_size, dump);
        if (dump->shared_file_count > before)
            dump->shared_files[before].holder = watched->pid;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(folders); i++)
        if (folders[i] && dump->usage.shared >= dump->limit.bytes / 16)
            shared_each_file(folders[i], (time_t)earliest - 1, add_shared_file, dump);
    ARRAY_SORT(dump->shared_files, dump->shared_file_count, by_size);
    dump->shared_file_count = min(dump->shared_file_count, MAX_SHARED_FILES);
}

static bool wants_profile(const struct member *member, const struct event *event)
{
    if (event->trigger == TRIGGER_STATUS || event->trigger == TRIGGER_PEER)
        return false;
    return member->is_subject || !trigger_is_per_process(event->trigger);
}

/* A process may end before the event that it caused is seen, and the gauge then reads low. */
static void count_the_departed(struct dump *dump)
{
    uint64_t held = 0;

    if (dump->trigger == TRIGGER_EXIT || dump->trigger == TRIGGER_FULL || dump->hit_limit ||
        dump->process_count == 0 || dump->processes[0].fate == FATE_RUNNING ||
        dump->limit.source == LIMIT_RLIMIT)
        return;
    for (size_t i = 0; i < dump->process_count; i++)
        held += dump->processes[i].outside_limit ? 0 : dump->processes[i].held;
    dump->used = max(dump->used, held);
    dump->peak = max(dump->peak, dump->used);
}

void capture_load_ledger(struct member *member)
{
    member->ledger = member->ledger_fd < 0 ? NULL : ledger_load(member->ledger_fd);
    if (member->ledger && member->was_refused)
        ledger_rewind(member->ledger);
}

void capture_take(struct capture *capture, struct state *state, const int *ledger_fds, int spool,
                  const struct event *event)
{
    uint64_t stop_looking_us = clock_now_us() + LOOKING_US;
    uint32_t profiles_left = state->plan.options.profiles;
    size_t kept_bytes = 0;

    *capture = (struct capture){.builder.dump = &capture->dump};
    describe_event(&capture->dump, state, event);
    members_gather(capture, state, ledger_fds, spool, event);
    capture->dump.unlisted_processes += (uint32_t)excess(capture->member_count, MAX_PROCESSES);
    capture->member_count = min(capture->member_count, MAX_PROCESSES);

    for (struct member *member = capture->members;
         member < capture->members + capture->member_count; member++) {
        member->was_refused = member->fate == FATE_VICTIM && event->is_by_call;
        capture_load_ledger(member);
        if (member->status_fd >= 0 && clock_now_us() < stop_looking_us)
            look_again(member, event);
        add_process(capture, member, state, event);

        member->gets_profile = member->ledger && profiles_left > 0 && wants_profile(member, event);
        profiles_left -= member->gets_profile;
        if (member->gets_profile &&
            (kept_bytes == 0 || kept_bytes + member->ledger->size <= MAX_KEPT_LEDGER_BYTES)) {
            kept_bytes += member->ledger->size;
        } else {
            ledger_destroy(member->ledger);
            member->ledger = NULL;
        }
    }
    count_the_departed(&capture->dump);
    find_shared_files(capture, state);
    capture_record(&capture->record, state, event->level);
}
