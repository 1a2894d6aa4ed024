#!/usr/bin/env bats
load ../common

setup() { enter_scratch; }

browse() { /usr/bin/python3 "$TESTS_DIR/cli/page.py" "$@"; }

@test "the page shows the verdict, and works by mouse and keyboard, wide and narrow" {
    malt-dump report --html=page.html "$TESTS_DIR/data/format-1"
    browse killed page.html
}

@test "the page quotes the source, and markup in a command or a name stays text" {
    markup='</script><img src=x onerror=alert(1)><!--'
    sed "s|site: leak|& $markup|" "$TESTS_DIR/programs/leak.c" >'<b>.c'
    cc -D_GNU_SOURCE -g -O1 -I"$TESTS_DIR/programs" '<b>.c' -o '<i>leak'
    watched --mem-limit=100M --on-exit './<i>leak' 20 0 2>log
    malt-dump report --html=page.html out
    browse quoted page.html "$markup" '<b>.c'
}
