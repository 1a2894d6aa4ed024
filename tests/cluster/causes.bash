# shellcheck shell=bash
# What each scenario of tests/programs/causes.c is built to be: its first cause, and its first site.

# shellcheck disable=SC2034
declare -gA KIND_OF=(
    [growth]=growth [growth-small]=growth [growth-beside-untouched]=growth [growth-library]=growth [growth-buffer]=growth
    [too-small]=too-small [too-small-upfront]=too-small [imbalance]=imbalance [replicated]=replicated [spike]=spike
    [shared-file]=shared-memory [shared-segment]=shared-memory [fork-copy]=fork-copy [retention]=allocator-retention
    [thread-stacks]=thread-stacks [huge-pages]=huge-pages
)

# A function, or nothing where no site is at fault.
declare -gA SITE_OF=(
    [growth]=leak [growth-small]=leak [growth-beside-untouched]=leak [growth-library]=freelist_grow
    [growth-buffer]=growth_buffer [too-small]=new_field [too-small-upfront]=new_field [imbalance]=new_field
    [replicated]=new_field [spike]=burst [fork-copy]=load_table [huge-pages]=huge_pages
)

has_right_cause() { jq -e ".outcome == \"oom-kill\" and .causes[0].kind == \"${KIND_OF[$1]}\"" report.json >/dev/null; }
has_right_site() { [[ -z ${SITE_OF[$1]-} || $(jq -r '.sites[0].function' report.json) == "${SITE_OF[$1]}" ]]; }
