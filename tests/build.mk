# Guest tests are never sanitized: they stand for ordinary programs.
GUEST_TESTS := $(patsubst %.c,build/obj/%.o,$(wildcard tests/guest/*.c))
DIFFERENTIAL := $(patsubst %.c,build/obj/%.o,$(wildcard tests/differential/*.c))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/*.c))

$(GUEST_TESTS) $(DIFFERENTIAL): build/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O1 -MMD -MP -c -o $@ $<

build/tests/guest: $(GUEST_TESTS)
build/tests/differential: $(DIFFERENTIAL)
build/tests/guest build/tests/differential:
	@mkdir -p $(@D)
	$(CC) -pthread -o $@ $^ -lm

# From an archive, a unit test links only the objects that it needs.
$(BUILD)/units.a: $(filter-out %/main.o,$(SENTRY) $(GOFER) $(CLI) $(POLICY) $(WARDEN) $(CLERK)) \
		$(WARDEN_LLHTTP) $(BASE)
	$(RM) $@ && $(AR) rcsTP $@ $^

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/units.a
	@mkdir -p $(@D)
	$(LINK) -pie -o $@ $^ -lcmocka $(CLI_LIBRARIES) $(WARDEN_LIBRARIES)

.PHONY: test-programs
test-programs: all build/tests/guest build/tests/differential $(UNIT_TESTS)

test:
	@scripts/install-packages build test
	@$(MAKE) -s test-programs
	@tests/run $(BUILD)

.PHONY: coverage
coverage:
	@scripts/install-packages build test coverage
	@$(MAKE) -s VARIANT=coverage test-programs
	@tests/coverage

.PHONY: test-apps
test-apps:
	@scripts/install-packages build apps
	@$(MAKE) -s all
	@tests/apps/run

.PHONY: test-engines
test-engines:
	@scripts/install-packages build engines
	@$(MAKE) -s all
	@tests/engines/run

.PHONY: test-vm
test-vm:
	@scripts/install-packages build vm
	@$(MAKE) -s all build/tests/guest
	@tests/engines/virtual-machine

KILLS ?= 200
CONTAINERS ?= 200
RUNS ?= 1000
EXECS ?= 100000
PICKET_EXECS ?= 10000

.PHONY: test-soak
test-soak:
	@scripts/install-packages build test
	@$(MAKE) -s all
	@PICKET=$(abspath $(BUILD))/picket KILLS=$(KILLS) CONTAINERS=$(CONTAINERS) RUNS=$(RUNS) \
		EXECS=$(EXECS) PICKET_EXECS=$(PICKET_EXECS) tests/e2e/soak.sh
