#ifndef MALT_DUMP_TESTS_UNIT_H
#define MALT_DUMP_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* cmocka 2 deprecates assertions for which cmocka 1 has no other name. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#include "lib/base/number.h"
#include "lib/base/text.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define assert_contains(text, part)                              \
    do {                                                         \
        if (!strstr((text), (part)))                             \
            fail_msg("\"%s\" is not in \"%s\"", (part), (text)); \
    } while (0)

#define assert_near(value, wanted, margin) \
    assert_in_range((value), excess((wanted), (margin)), (wanted) + (margin))

#endif
