# The sanitizer build's own objects, linked again so that allocations and host calls can fail.
FAULTS := $(BUILD)/faults
INJECTOR := $(call objects,$(addprefix tests/faults/,control.c host_calls.c inject.c memory.c))

# The linker's flags, for the wrappers that these objects define.
wrap = $$(nm --defined-only $(1) | sed -n 's/.* T __wrap_/-Wl,--wrap=/p')

$(FAULTS)/picket-sentry: $(SENTRY) $(INJECTOR) $(BUILD)/base.a
	@mkdir -p $(@D)
	$(LINK) -pie -o $@ $^ $(call wrap,$(INJECTOR))

$(FAULTS)/picket: $(call objects,tests/faults/launch.c) $(CLI) $(GOFER) $(POLICY) $(BUILD)/base.a
	@mkdir -p $(@D)
	$(LINK) -pie -o $@ $^ $(CLI_LIBRARIES) $(call wrap,$<)

build/obj/tests/faults/guest/%.o: tests/faults/guest/%.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O1 -MMD -MP -c -o $@ $<

build/tests/fault-driver: $(patsubst %.c,build/obj/%.o,$(wildcard tests/faults/guest/*.c)) \
		$(filter-out %/main.o,$(GUEST_TESTS))
	@mkdir -p $(@D)
	$(CC) -pthread -o $@ $^ -lm

.PHONY: fault-programs test-faults
$(FAULTS)/picket-warden $(FAULTS)/picket-clerk: $(FAULTS)/%: $(BUILD)/%
	install -D $< $@

fault-programs: $(FAULTS)/picket-warden $(FAULTS)/picket-clerk
fault-programs: $(FAULTS)/picket $(FAULTS)/picket-sentry build/tests/fault-driver $(BUILD)/picket-sentry

test-faults:
	@scripts/install-packages build test
	@$(MAKE) -s VARIANT=sanitize fault-programs
	@tests/faults/run $(FAULT_FLAGS)
