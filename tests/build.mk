# Guest tests are never sanitized: they stand for ordinary programs.
GUEST_TESTS := $(patsubst %.c,build/obj/%.o,$(wildcard tests/guest/*.c))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/*.c))

build/obj/tests/guest/%.o: tests/guest/%.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O1 -MMD -MP -c -o $@ $<

build/tests/guest: $(GUEST_TESTS)
	@mkdir -p $(@D)
	$(CC) -pthread -o $@ $^ -lm

# From an archive, a unit test links only the objects that it needs.
$(BUILD)/units.a: $(filter-out %/main.o,$(SENTRY) $(GOFER) $(CLI) $(POLICY) $(WARDEN)) \
		$(WARDEN_LLHTTP) $(BASE)
	$(RM) $@ && $(AR) rcsTP $@ $^

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/units.a
	@mkdir -p $(@D)
	$(LINK) -pie -o $@ $^ -lcmocka $(CLI_LIBRARIES) $(WARDEN_LIBRARIES)

.PHONY: test-programs
test-programs: all build/tests/guest $(UNIT_TESTS)

test:
	@scripts/install-packages build test
	@$(MAKE) -s test-programs
	@tests/run $(BUILD)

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
