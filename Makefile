# make          build/picket and build/picket-sentry
# make demo     the same, then a real program in the sandbox
# make test     the tests; with SANITIZE=1, against a build under ASan and UBSan
# make lint     the formatter, linters and type checkers
#
# VARIANT=name builds in build/name, as scripts/variants.mk says.

VERSION := 0.1.0
VARIANT := $(if $(SANITIZE),sanitize,release)
BUILD := $(patsubst %/release,%,build/$(VARIANT))
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc) --no-print-directory
endif

CFLAGS ?= -O2 -g
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -I. -I$(BUILD) -DPICKET_VERSION='"$(VERSION)"'
WARNINGS := -Wall -Wextra -Werror -Wno-unused-parameter -Wno-missing-field-initializers -Wvla \
	-Wmissing-prototypes
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection -fno-strict-aliasing \
	-fno-strict-overflow -ftrivial-auto-var-init=zero
LINK_HARDENING := -Wl,-z,relro,-z,now,-z,noexecstack

include scripts/variants.mk

COMPILER := $(or $(CC.$(VARIANT)),$(CC))
CODE_FLAGS = $(CFLAGS) $(FLAGS.$(VARIANT))
COMPILE = $(COMPILER) $(LANGUAGE) $(WARNINGS) $(HARDENING) $(CODE_FLAGS) -MMD -MP
LINK = $(COMPILER) $(CODE_FLAGS) $(LINK_HARDENING) $(LDFLAGS) -pthread
SENTRY_LINK := $(or $(SENTRY_LINK.$(VARIANT)),-pie)

sources = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(1)))

BASE := $(call objects,$(call sources,base) jail/jail.c) $(BUILD)/obj/filters.o
SENTRY := $(call objects,$(filter-out platform/stub/%, \
	$(call sources,platform sentry syscalls gofer/client)) platform/stub_image.S)
GOFER := $(call objects,$(call sources,gofer/server))
HOST := $(call objects,$(call sources,host))
CLI := $(call objects,$(call sources,runsc-compat)) $(HOST)
CLI_LIBRARIES := -Wl,--as-needed -ljansson -luring -lseccomp -lyaml

.PHONY: all demo docs test clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/picket $(BUILD)/picket-sentry

$(BUILD)/picket: $(CLI) $(GOFER) $(BUILD)/base.a
	$(LINK) -pie -o $@ $(filter %.o,$^) $(filter %.a,$^) $(CLI_LIBRARIES)

$(BUILD)/picket-sentry: $(SENTRY) $(BUILD)/base.a
	$(LINK) $(SENTRY_LINK) -o $@ $^

$(BUILD)/base.a: $(BASE)
	$(RM) $@ && $(AR) rcs $@ $^

$(BUILD)/packages.ok:
	@scripts/install-packages --check build
	@mkdir -p $(@D) && touch $@

$(BUILD)/obj/%.o: %.c | $(BUILD)/packages.ok
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

include base/build.mk platform/stub/build.mk jail/build.mk syscalls/build.mk warden/build.mk tests/build.mk scripts/lint.mk
-include bench/build.mk scripts/install.mk tests/fuzz/build.mk tests/faults/build.mk tests/races/build.mk

demo:
	@scripts/install-packages build demo
	@$(MAKE) -s all
	$(BUILD)/picket do -- python3 -c 'import os; print("Python as pid", os.getpid(), "on", os.uname().version)'

# Pages that the code is the source of. A test fails if they are out of date.
docs: all $(BUILD)/compile-filters
	$(BUILD)/picket-sentry --syscalls-markdown >docs/syscalls.md
	$(BUILD)/compile-filters --describe >docs/host-syscalls.md

clean:
	$(RM) -r build

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
