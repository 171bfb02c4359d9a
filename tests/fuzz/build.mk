# A fuzz target is tests/fuzz/NAME.c or the folder tests/fuzz/NAME/. All of them share one
# instrumented build of the tree, in build/fuzz/. TARGETS chooses some; the default is all.
FUZZ_TARGETS := $(filter-out storm support,$(sort $(basename $(foreach source, \
	$(wildcard tests/fuzz/*.c tests/fuzz/*/*.c),$(word 3,$(subst /, ,$(source)))))))
TARGETS ?= $(FUZZ_TARGETS)
FUZZ_SECONDS ?= 1200
FUZZ_SEED ?= $(shell date +%s)
FUZZ_ROUNDS ?= 2000

.PHONY: fuzzers test-fuzz fuzz storm

fuzzers:
	@scripts/install-packages build fuzz
	@$(MAKE) -s VARIANT=fuzz $(TARGETS:%=build/fuzz/bin/%)

test-fuzz: fuzzers
	@tests/fuzz/run --brief $(TARGETS)

fuzz: fuzzers
	@tests/fuzz/run --seconds $(FUZZ_SECONDS) $(TARGETS)
ifeq ($(origin TARGETS),file)
	@$(MAKE) -s storm
endif

storm:
	@scripts/install-packages build test
	@$(MAKE) -s SANITIZE=1 all build/tests/storm
	tests/in-container build/sanitize/picket /tests/storm $(FUZZ_SEED) $(FUZZ_ROUNDS)

build/tests/storm: tests/fuzz/storm.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O1 -pthread -o $@ $<

test-programs: build/tests/storm

ifeq ($(VARIANT),fuzz)
# Locals start with a pattern instead of zero, so that code which counts on the zero shows.
HARDENING := -fPIE -fno-strict-aliasing -fno-strict-overflow -ftrivial-auto-var-init=pattern
# Clang 14 does not count a scoped variable's cleanup as a use.
WARNINGS += -Wno-unused-variable
# Only Picket's own code guides the fuzzer and counts as coverage.
COMPILE += $(if $(filter $(BUILD)/obj/tests/%,$@),,-fsanitize=fuzzer-no-link)

$(BUILD)/support.a: $(call objects,$(wildcard tests/fuzz/support/*.c))
	$(RM) $@ && $(AR) rcsTP $@ $^

# A target that defines __wrap_NAME receives the calls to NAME.
wrapped = $(shell nm --defined-only $(filter %.o,$(1)) | sed -n 's/.* T __wrap_/-Wl,--wrap=/p')

# These run the sentry in their own process. Its tables are put together by the linker, so all of
# its objects are named.
SIMULATION := $(call objects,$(wildcard tests/fuzz/support/simulation/*.c))
$(BUILD)/bin/syscalls $(BUILD)/bin/elf: $(filter-out %/main.o,$(SENTRY)) $(SIMULATION) \
	$(call objects,$(wildcard tests/fuzz/support/sandbox/*.c))

# Each load in the platform calls ASan, and so can be raced with by a wrapper.
$(BUILD)/bin/channel: $(SIMULATION)
$(BUILD)/obj/platform/%.o: COMPILE += -fsanitize-address-outline-instrumentation -mllvm -asan-opt=0

define fuzz_target
$(BUILD)/bin/$(1): $(call objects,$(wildcard tests/fuzz/$(1).c tests/fuzz/$(1)/*.c)) \
		$(BUILD)/obj/tests/fuzz/support/driver.o $(BUILD)/support.a $(BUILD)/units.a
	@mkdir -p $$(@D)
	$$(LINK) -fsanitize=fuzzer -pie -o $$@ $$(filter %.o,$$^) $$(filter %.a,$$^) \
		$$(call wrapped,$$^) $$(CLI_LIBRARIES) $$(WARDEN_LIBRARIES)
endef
$(foreach target,$(FUZZ_TARGETS),$(eval $(call fuzz_target,$(target))))
endif
