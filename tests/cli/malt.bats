#!/usr/bin/env bats
# MALT's own spelling of the settings.
load ../common

setup() { enter_scratch; }

# dumps_at LEVEL OPTION...
dumps_at() {
    rm -rf out
    run -0 watched --mem-limit=100M "${@:2}" "$PROGRAMS/leak" 60 0
    expect_text "$output" "passed $1 of its"
}

@test "MALT's recipe works with one word changed" {
    dumps_at 50% -o dump:watch-dog=true -o dump:on-sys-full-at=50%
    dumps_at '40.0 MiB' -o 'dump:on-sys-full-at=41943040;;dump:on-signal=;dump:after-seconds=0;'
}

@test "the ini file comes first, then MALT_OPTIONS, then -o, then our own options" {
    printf '\xef\xbb\xbf; comment\r\n\r\n[Dump]  # here\r\n  watch-dog = YES\r\n\ton-sys-full-at = "20%%";why\r\n' >malt.ini
    dumps_at 20% -c malt.ini
    MALT_CONFIG=malt.ini dumps_at 20%
    MALT_OPTIONS=dump:on-sys-full-at=30% dumps_at 30% -c malt.ini
    MALT_OPTIONS=dump:on-sys-full-at=30% dumps_at 40% -o dump:on-sys-full-at=40% -c malt.ini
    dumps_at 50% --on-sys-full-at=50% -o dump:on-sys-full-at=40%
}

@test "MALT's other keys are accepted, and named in one line" {
    printf '[output]\nname = x\n[time]\npoints=512\n' >malt.ini
    run -0 watched -c malt.ini -o stack:mode=backtrace true
    expect_equal "$output" 'malt-dump: these MALT settings have no effect here: output:name, stack:mode, time:points'
}

@test "a mistake is named, with its place and the nearest key" {
    run -2 watched -o dump:on-sys-ful-at=80% true
    expect_text "$output" 'nearest is dump:on-sys-full-at'
    printf '[dump]\n\n[ouput]\nindent=true\n' >malt.ini
    run -2 watched -c malt.ini true
    expect_text "$output" 'malt.ini:4: .*nearest is output:indent'
    printf '[dump]\non-app-using-rss 500M\n' >malt.ini
    run -2 watched -c malt.ini true
    expect_text "$output" 'malt.ini:2: '
    printf '[dump]\ron-sys-full-at=20%%\r' >malt.ini
    run -2 watched -c malt.ini true
    expect_text "$output" 'malt.ini:1: .*lone carriage return'
    MALT_OPTIONS='dump:on-app-using-rss=lots' run -2 watched true
    expect_text "$output" "MALT_OPTIONS: dump:on-app-using-rss: 'lots'"
    run -2 watched -c missing.ini true
}
