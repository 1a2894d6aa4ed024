#include "agent/stack/unwind_data.h"

#include <string.h>

#include "agent/os/clean_pages.h"
#include "agent/process/state.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

/* A test is a system call, and a page that has just passed one is mapped and stays so. */
enum { TRUSTED_US = 10 * MILLISECOND };

static void forget_pages(void)
{
    memset(agent.unwind_pages, 0, sizeof agent.unwind_pages);
    agent.unwind_pages_us = agent.now_us;
}

bool unwind_data_can_read(uintptr_t address, size_t size)
{
    if (agent.now_us - agent.unwind_pages_us > TRUSTED_US)
        forget_pages();
    for (uintptr_t at = address; at - address < size; at = (at | (kernel_page_size - 1)) + 1) {
        uintptr_t page = at & ~(kernel_page_size - 1);
        uintptr_t *known = &agent.unwind_pages[hash_address(page) >> (32 - UNWIND_PAGE_BITS)];

        if (!page || (*known != page && !kernel_can_read(page)))
            return false;
        *known = page;
    }
    return true;
}

void unwind_data_release(uintptr_t unwinder, size_t unwinder_size)
{
    uintptr_t *pages = agent.unwind_pages;

    int pagemap = clean_pages_open(image.forked_pid);

    agent.keeps_unwind_pages = pagemap < 0;
    if (pagemap < 0)
        return;
    for (size_t i = 0; i < ARRAY_LENGTH(agent.unwind_pages); i++) {
        uintptr_t window = pages[i] / FAULT_AROUND_BYTES;

        if (window)
            clean_pages_release(pagemap, window * FAULT_AROUND_BYTES, FAULT_AROUND_BYTES);
        for (size_t other = i; window && other < ARRAY_LENGTH(agent.unwind_pages); other++)
            pages[other] = pages[other] / FAULT_AROUND_BYTES == window ? 0 : pages[other];
    }
    clean_pages_release(pagemap, unwinder, unwinder_size);
    kernel_close(pagemap);
}
