/* A look at a running process's page tables: what is resident, by site and by kind. Its cost does
 * not grow with the size of the process. The result holds no pointer, and outlives the process in
 * the watcher's state. */
#ifndef MALT_DUMP_INSPECT_PAGE_SCAN_H
#define MALT_DUMP_INSPECT_PAGE_SCAN_H

#include "lib/ledger/reader.h"
#include "lib/system/proc.h"

enum { SCANNED_SITES = 24, LARGE_BLOCK = 16 << 10 };

/* A stack's blocks of LARGE_BLOCK and more. Smaller ones are taken to be resident. */
struct scanned_site {
    uint32_t stack_hash;
    uint64_t live, resident;
};

struct page_scan {
    uint64_t time_us;   /* 0 if there has been none */
    uint64_t own;       /* private resident bytes, less those shared with its parent */
    uint64_t inherited; /* those */
    uint64_t live;
    uint64_t in_sites, in_shared_sites;
    uint64_t stacks, statics, retained, copied;
    bool has_sparse_huge_pages;
    uint64_t static_offset, static_stamp; /* a place in its largest stretch of static data */
    char static_path[192];
    uint64_t shared_size; /* the largest memory-backed file that it maps or has open */
    char shared_path[128];
    char bound_nodes[32];
    uint32_t site_count;
    struct scanned_site sites[SCANNED_SITES];
};

struct scan_request {
    pid_t pid;
    int status_fd;
    int ledger_fd;
    const struct ledger *ledger; /* or NULL */
    bool has_forked_children;
    bool wants_huge_pages, wants_open_files;
};

/* False, with the look unchanged, if the process is gone or dying, changed much meanwhile, or may
 * not be looked at. */
bool page_scan_take(const struct scan_request *request, struct page_scan *look);

/* The resident bytes that a small sample stands for, the allocator's header and rounding included.
 */
uint64_t look_small_block_bytes(const struct ledger *ledger, const struct ledger_block *block);

#endif
