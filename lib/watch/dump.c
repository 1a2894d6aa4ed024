/* One dump, in the order of what may be lost: the capture, the notice, the record with bare
 * addresses, and only then names and profiles. */
#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/account/account.h"
#include "lib/base/memory.h"
#include "lib/base/number.h"
#include "lib/capture/capture.h"
#include "lib/capture/machine.h"
#include "lib/profile/malt.h"
#include "lib/record/output.h"
#include "lib/render/notice.h"
#include "lib/render/page.h"
#include "lib/symbols/symbols.h"
#include "lib/system/slurm_job.h"
#include "lib/watch/dump.h"
#include "lib/watch/watch.h"

/* Past this many, a dump takes the place of the one before it in the record. Profiles stay. */
enum { MAX_DUMPS_IN_RECORD = 24, NAMING_SECONDS = 60, SHARE_OF_ROOM_FOR_NAMING = 4 };

/* For the node that failed to say so, when its failure has already had this node's tasks killed.
 * Tasks that ended in any other way, as after an ordinary error, are not kept waiting. */
enum { PEER_WAIT_US = 1500000 };

static void complain(const struct state *state, struct error *err, const char *consequence)
{
    struct page page;

    page_open(&page, LOG_PREFIX, false);
    page_line(&page, TONE_PLAIN, "%s: cannot write to %s; %s", state->plan.job.node, err->text,
              consequence);
    page_close_to_log(&page, stderr);
}

static bool use_fallback_folder(struct state *state)
{
    struct written *written = &state->written;
    struct error err;

    if (strcmp(written->folder, state->plan.fallback_dir) == 0 ||
        output_prepare_folder(state->plan.fallback_dir, &err) < 0)
        return false;
    text_copy(written->folder, sizeof written->folder, state->plan.fallback_dir);
    return true;
}

static void prepare_folder(struct state *state)
{
    struct written *written = &state->written;
    struct error err;

    if (!written->folder[0])
        text_copy(written->folder, sizeof written->folder, state->plan.dir);
    if (output_prepare_folder(written->folder, &err) < 0)
        use_fallback_folder(state);
}

/* Job ids come round again, and two clusters can share a folder. */
static void choose_tag(struct state *state)
{
    struct written *written = &state->written;
    char step[96];
    char path[PATH_MAX];

    output_name_step(&state->plan.job, step, sizeof step);
    for (int number = 1; number == 1 || access(path, F_OK) == 0; number++) {
        text_format(written->tag, sizeof written->tag, number > 1 ? "%s-%s-%d" : "%s-%s", step,
                    state->plan.job.node, number);
        text_format(path, sizeof path, "%s/" RECORD_PREFIX "%s.json", written->folder,
                    written->tag);
    }
}

static int try_record(struct state *state, const struct record *record, uint32_t kept,
                      const struct dump *dump, struct error *err)
{
    struct written *written = &state->written;
    struct output output;
    char name[NAME_MAX];

    if (!written->tag[0])
        choose_tag(state);
    text_format(name, sizeof name, RECORD_PREFIX "%s.json", written->tag);
    if (output_begin(&output, written->folder, name, written->tag, err) < 0)
        return -1;

    FILE *earlier = fopen(output.path, "re");
    record_write(output.file, record, earlier, kept, dump);
    if (earlier)
        fclose(earlier);
    return output_commit(&output, err);
}

static bool write_record(struct state *state, const struct record *record, uint32_t kept,
                         const struct dump *dump)
{
    char consequence[FOLDER_SIZE + 32];
    struct error err;

    if (try_record(state, record, kept, dump, &err) == 0)
        return true;
    bool may_retry = use_fallback_folder(state);
    text_format(consequence, sizeof consequence, "using %s", state->written.folder);
    complain(state, &err, may_retry ? consequence : "nothing was saved");
    return may_retry && try_record(state, record, kept, dump, &err) == 0;
}

/* Dumps share the record, so they are written in the order of their events. */
static void wait_for_turn(const struct state *state, const struct event *event)
{
    for (size_t slot = 0; slot < EVENT_SLOTS; slot++) {
        const struct event *other = &state->events[slot];

        while (other->number && other->number < event->number &&
               !__atomic_load_n(&other->is_done, __ATOMIC_ACQUIRE))
            usleep(2 * MILLISECOND);
    }
}

static void take_place(struct written *written, struct event *event)
{
    bool replaces =
        written->dump_count > 0 && !trigger_is_failure(written->last_trigger) &&
        (written->last_trigger == TRIGGER_STATUS || written->dump_count >= MAX_DUMPS_IN_RECORD);

    if (!event->is_placed) {
        event->place = written->dump_count - replaces;
        event->is_placed = true;
    }
    written->dump_count = event->place + 1;
    written->last_trigger = event->trigger;
    written->has_failure |= trigger_is_failure(event->trigger);
}

/* All that we take is charged to the job. */
static struct symbol_search bounds_for_naming(const struct dumper *dumper)
{
    const struct limits *limits = &dumper->state->plan.limits;
    struct usage node, usage;
    uint64_t room = proc_read_node_usage(&node);

    room = excess(room, node.used);
    for (uint32_t i = 0; i < limits->count; i++)
        if (limits->levels[i].source == LIMIT_CGROUP &&
            cgroup_gauge_read(&dumper->cgroups[i], &usage))
            room = min(room, excess(max(limits->levels[i].bytes, limits->levels[i].hard_bytes),
                                    usage.used));
    return (struct symbol_search){.memory = max(room / SHARE_OF_ROOM_FOR_NAMING, 1),
                                  .deadline_us = dumper->deadline_us
                                                     ? dumper->deadline_us - 5 * SECOND
                                                     : clock_now_us() + NAMING_SECONDS * SECOND,
                                  .kills = &dumper->state->written.lookups_killed};
}

static void resolve_names(const struct dumper *dumper, struct dump *dump)
{
    struct symbol_search bounds = bounds_for_naming(dumper);

    if (bounds.memory >= MIB)
        symbols_resolve_dump(dump, &bounds);
}

static void name_profiles(struct capture *capture, const char *tag)
{
    for (size_t i = 0; i < capture->member_count; i++) {
        struct process *process = &capture->dump.processes[i];
        char program[33];
        char name[NAME_MAX];

        if (!capture->members[i].gets_profile)
            continue;
        text_format(name, sizeof name, "%.*s", (int)strcspn(process->command, " "),
                    process->command);
        text_copy(program, sizeof program, path_base(name));
        for (char *at = program; *at; at++)
            if (!isalnum((unsigned char)*at) && !strchr("._+", *at))
                *at = '_';
        text_format(name, sizeof name, PROFILE_PREFIX "%s-%s-%d-%u-%s.json", program, tag,
                    (int)process->pid, capture->dump.number, trigger_names[capture->dump.trigger]);
        process->profile = memory_string(name);
    }
}

static uint64_t held_by(const struct capture *capture, size_t index)
{
    struct account account;

    account_create(&account, (struct view){&capture->record, &capture->dump}, &(struct map){0});

    uint64_t held = account_held(&account, &capture->dump.processes[index]);

    account_clear(&account);
    return held;
}

static int write_profile(const struct dumper *dumper, struct capture *capture, size_t index,
                         struct error *err)
{
    const struct written *written = &dumper->state->written;
    struct member *member = &capture->members[index];
    const struct watched *watched = member->watched;
    int64_t since_process = (int64_t)(watched->ledger_started_us - watched->origin.started_us);
    int64_t since_step = (int64_t)(watched->ledger_started_us - member->state->plan.started_us);
    struct output output;

    if (!member->ledger) {
        capture_load_ledger(member);
        if (!member->ledger)
            return 0;
        profile_add_frames(&capture->builder, member->ledger);
        resolve_names(dumper, &capture->dump);
    }
    if (output_begin(&output, written->folder, capture->dump.processes[index].profile, written->tag,
                     err) < 0)
        return -1;
    profile_write(
        output.file,
        &(struct profile){&capture->record,
                          &capture->dump.processes[index],
                          held_by(capture, index),
                          member->ledger,
                          &capture->builder,
                          {&watched->resident_history, &watched->virtual_history,
                           &member->state->node_free, &member->state->node_swap,
                           &member->state->node_cache},
                          {since_process, since_process, since_step, since_step, since_step}});
    ledger_destroy(member->ledger);
    return output_commit(&output, err);
}

/* What a request depends on, and only the scheduler can tell. */
static void complete_job(struct state *state, struct capture *capture)
{
    if (state->plan.job.scheduler == SCHEDULER_SLURM && !state->written.asked_scheduler) {
        state->written.asked_scheduler = true;
        slurm_job_complete(&state->plan.job);
    }
    capture->record.job = state->plan.job;
}

static void write_details(const struct dumper *dumper, struct capture *capture,
                          const struct event *event, bool has_quota)
{
    struct state *state = dumper->state;
    struct dump in_record = capture->dump;
    struct error err;

    machine_read_topology(&capture->record.machine, &capture->dump);
    name_profiles(capture, state->written.tag);
    for (size_t i = 0; i < capture->member_count; i++)
        if (capture->members[i].ledger)
            profile_add_frames(&capture->builder, capture->members[i].ledger);
    resolve_names(dumper, &capture->dump);
    if (has_quota && trigger_is_failure(event->trigger))
        notice_of_findings(stderr, &capture->record, &capture->dump, state->written.folder,
                           state->plan.workdir);
    if (has_quota && (trigger_is_failure(event->trigger) || event->trigger == TRIGGER_EXIT))
        complete_job(state, capture);
    capture->record.job = state->plan.job;
    /* The profiles' frames come after those that the record needs. */
    in_record.frames = capture->dump.frames;
    in_record.modules = capture->dump.modules;
    write_record(state, &capture->record, event->place, &in_record);
    /* After the names are safe, since the input's file system may hang. */
    if (has_quota && trigger_is_kill(event->trigger) && in_record.input_count > 0) {
        for (size_t i = 0; i < in_record.input_count; i++)
            inputs_find_further_files(&in_record.inputs[i], &in_record);
        write_record(state, &capture->record, event->place, &in_record);
    }
    for (size_t i = 0; i < capture->member_count; i++) {
        if (capture->members[i].gets_profile && write_profile(dumper, capture, i, &err) < 0) {
            complain(state, &err, "some profiles are missing");
            break;
        }
    }
}

static bool is_snapshot_requested(struct written *written)
{
    char path[PATH_MAX];
    struct stat status;

    text_format(path, sizeof path, "%s/" SNAPSHOT_REQUEST_FILE, written->folder);
    if (stat(path, &status) < 0 || ledger_file_stamp(&status) == written->snapshot_served)
        return false;
    written->snapshot_served = ledger_file_stamp(&status);
    return true;
}

static void announce(struct state *state, const struct capture *capture, struct event *event,
                     bool may_touch_folder)
{
    if (event->is_announced || event->is_quiet ||
        !notice_quota_allows(state, trigger_is_failure(event->trigger), may_touch_folder))
        return;
    event->is_announced = true;
    notice_of_event(stderr, &capture->record, &capture->dump, state->written.folder,
                    state->plan.workdir);
}

void dump_write(const struct dumper *dumper, struct state *copy, struct event *event)
{
    struct state *state = dumper->state;
    struct capture capture;

    if (event->trigger == TRIGGER_STATUS && is_snapshot_requested(&state->written))
        event->trigger = TRIGGER_SNAPSHOT;
    capture_take(&capture, copy, dumper->ledger_fds, dumper->spool, event);
    if (event->trigger == TRIGGER_PEER &&
        !peers_await_failure_mark(state, state->ending == ENDED_BY_SIGKILL ? PEER_WAIT_US : 0)) {
        event->is_done = true;
        return;
    }
    if (trigger_is_failure(event->trigger))
        announce(state, &capture, event, false);
    wait_for_turn(state, event);
    prepare_folder(state);
    if (event->trigger != TRIGGER_STATUS && event->trigger != TRIGGER_PEER &&
        event->trigger != TRIGGER_EXIT)
        announce(state, &capture, event, true);

    if (trigger_is_failure(event->trigger))
        peers_mark_failure(state);
    take_place(&state->written, event);
    bool is_saved = write_record(state, &capture.record, event->place, &capture.dump);
    event->is_saved = is_saved;
    if (is_saved && event->trigger != TRIGGER_STATUS) {
        write_details(dumper, &capture, event,
                      notice_quota_allows(state, trigger_is_failure(event->trigger), false));
    } else if (!is_saved && event->is_announced && trigger_is_failure(event->trigger)) {
        resolve_names(dumper, &capture.dump);
        complete_job(state, &capture);
        notice_of_verdict(stderr, &capture.record, &capture.dump);
    }
    if (state->plan.options.syslog && trigger_is_failure(event->trigger) &&
        !state->written.told_syslog) {
        state->written.told_syslog = true;
        notice_to_syslog(&capture.record, &capture.dump);
    }
    __atomic_store_n(&event->is_done, true, __ATOMIC_RELEASE);
}

void dump_write_last_record(struct state *state)
{
    struct record record;
    struct error err;

    capture_record(&record, state, state->events[state->event_count % EVENT_SLOTS].level);
    machine_read_topology(&record.machine, NULL);
    try_record(state, &record,
               state->written.dump_count - (state->written.last_trigger == TRIGGER_STATUS), NULL,
               &err);
    record_clear(&record);
}
