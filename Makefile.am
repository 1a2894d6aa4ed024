agentdir = $(libdir)/malt-dump
plugindir = $(libdir)/slurm

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)
AM_CFLAGS = -std=gnu11 -Wall -Wextra -Wshadow -Wstrict-prototypes -Wno-missing-field-initializers \
	$(WERROR) -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections \
	$(JANSSON_CFLAGS) $(DW_CFLAGS) $(HWLOC_CFLAGS) $(INIH_CFLAGS)
AM_LDFLAGS = -Wl,--gc-sections -Wl,--as-needed -Wl,-z,relro
ARFLAGS = cr

EXTRA_DIST = CHANGELOG.md LICENSE README.md contrib docs
BUILT_SOURCES = install-paths.h
CLEANFILES = install-paths.h

# Rewritten only when it changes, as it does with `make install prefix=...`.
install-paths.h: FORCE
	@{ echo '#define BINDIR "$(bindir)"'; \
	   echo '#define AGENT_DIR "$(agentdir)"'; \
	   echo '#define PLUGIN_DIR "$(plugindir)"'; \
	   echo "#define AGENT_DIR_FROM_BINDIR \"$$(realpath -ms --relative-to='$(bindir)' '$(agentdir)')\""; \
	   echo "#define BINDIR_FROM_PLUGIN_DIR \"$$(realpath -ms --relative-to='$(plugindir)' '$(bindir)')\""; \
	 } >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi
.PHONY: FORCE

include lib/Makemodule.am
include agent/Makemodule.am
include spank/Makemodule.am
include cli/Makemodule.am
include man/Makemodule.am
include contrib/Makemodule.am
include tests/Makemodule.am
