#include "agent/sample/sampler.h"

#include <string.h>
#include <sys/resource.h>

#include "agent/os/kernel.h"
#include "agent/process/guard.h"
#include "agent/sample/recording.h"
#include "lib/base/number.h"

#define LN_2 0.6931471805599453

enum { DRAWS_PER_LIMIT_CHECK = 8, COUNT_BATCHES = 256, LARGEST_COUNT_BATCH = 65536 };

/* In (0, 1]. The generator is SplitMix64. */
static double uniform(void)
{
    uint64_t bits = agent.random += 0x9e3779b97f4a7c15U;

    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return (double)(int64_t)(((bits ^ bits >> 31) >> 11) + 1) * 0x1p-53;
}

/* These two stand in for libm, which the agent would otherwise load into every process. */

static double natural_log(double x)
{
    uint64_t bits;

    memcpy(&bits, &x, sizeof bits);
    int exponent = (int)(bits >> 52) - 1023;
    bits = (bits & (((uint64_t)1 << 52) - 1)) | (uint64_t)1023 << 52;
    memcpy(&x, &bits, sizeof x);

    double z = (x - 1) / (x + 1);
    double s = z * z;
    return exponent * LN_2 +
           2 * z * (1 + s * (1. / 3 + s * (1. / 5 + s * (1. / 7 + s * (1. / 9 + s / 11)))));
}

static double one_minus_exp_of_minus(double x)
{
    int halvings = 0;

    if (x > 20)
        return 1;
    for (; x > 1. / 64; x /= 2)
        halvings++;
    double y = x * (1 - x / 2 * (1 - x / 3 * (1 - x / 4)));
    for (; halvings > 0; halvings--)
        y *= 2 - y;
    return y;
}

static double probability_at(uint64_t interval, uint64_t size)
{
    return interval ? one_minus_exp_of_minus((double)size / (double)interval) : 1;
}

double sampler_thin_to(double wanted, double probability)
{
    if (wanted >= probability)
        return probability;
    return uniform() * probability <= wanted ? wanted : 0;
}

double sampler_thin(uint64_t size, double probability)
{
    return sampler_thin_to(probability_at(agent.interval, size), probability);
}

static bool is_counting(void)
{
    return agent.call_count < image.settings.call_target;
}

/* The fast path jumps to the allocator and never sees its result. That is safe while only large
 * requests, which are all sampled, can be refused. */
static bool small_requests_can_fail(void)
{
    return (image.settings.duties & DUTY_CHECK_RESULTS) || kernel_limit(RLIMIT_AS) != UINT64_MAX ||
           kernel_limit(RLIMIT_DATA) != UINT64_MAX;
}

static void arm(void *unused)
{
    (void)unused;
    thread.interval = agent.interval;
    if (agent.phase == AGENT_STOPPED)
        thread.bytes_left = UINT64_MAX;
    else if (agent.interval)
        thread.bytes_left = (uint64_t)(-natural_log(uniform()) * (double)agent.interval) + 1;
    else
        thread.bytes_left = 0;

    if (agent.interval && !agent.checks_results && agent.draws++ % DRAWS_PER_LIMIT_CHECK == 0)
        agent.checks_results = small_requests_can_fail();
    thread.sees_every_call = agent.checks_results || is_counting();
    thread.countdown = thread.sees_every_call ? 0 : thread.bytes_left;
    thread.armed = true;
}

double sampler_settle(uint64_t size)
{
    double probability = probability_at(thread.interval, size);

    if (thread.interval != agent.interval)
        probability = sampler_thin(size, probability);
    arm(NULL);
    return probability;
}

static void add_counted_calls(void *unused)
{
    (void)unused;
    agent.call_count += thread.uncounted_calls;
    thread.uncounted_calls = 0;
    if (recording_begin())
        agent.header->status.call_count = agent.call_count;
}

static void count_call(void)
{
    uint64_t batch = clamp(image.settings.call_target / COUNT_BATCHES, 1, LARGEST_COUNT_BATCH);

    if (++thread.uncounted_calls >= min(batch, image.settings.call_target - agent.call_count))
        guard_call(add_counted_calls, NULL);
}

bool sampler_takes(size_t size)
{
    bool countdown_ran_out = thread.armed && !thread.sees_every_call;

    thread.countdown = image.mode == IMAGE_OFF ? UINT64_MAX : 0;
    if (thread.busy)
        return false;
    if (!thread.armed && !guard_call(arm, NULL)) {
        if (agent.phase == AGENT_STOPPED)
            thread.countdown = UINT64_MAX; /* the lock is held for good */
        return false;
    }
    if (is_counting())
        count_call();
    if (countdown_ran_out || thread.bytes_left <= size) {
        thread.countdown = 0;
        thread.armed = false; /* until the sample is settled */
        return true;
    }
    thread.bytes_left -= size;
    thread.countdown = thread.sees_every_call ? 0 : thread.bytes_left;
    return false;
}
