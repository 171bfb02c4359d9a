build/tests/storm: tests/fuzz/storm.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O1 -pthread -o $@ $<

test-programs: build/tests/storm

.PHONY: fuzz
FUZZ_SEED ?= $(shell date +%s)
FUZZ_ROUNDS ?= 2000

fuzz:
	@scripts/install-packages build test
	@$(MAKE) -s SANITIZE=1 all build/tests/storm
	tests/in-container build/sanitize/picket /tests/storm $(FUZZ_SEED) $(FUZZ_ROUNDS)
