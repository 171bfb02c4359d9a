C_FILES = $(shell find * -name '*.[ch]' -not -path 'build/*')
SCRIPTS = .ci/run $(shell grep -rlE '^(.!/bin/(ba)?sh|. shellcheck shell)' --exclude-dir=build *)
TIDY_STAMPS = $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))

.PHONY: lint format tidy

lint:
	@scripts/install-packages build lint
	@echo clang-format && clang-format --dry-run -Werror $(C_FILES)
	@echo shellcheck && shellcheck --external-sources $(SCRIPTS)
	@echo clang-tidy && $(MAKE) -s -k tidy
	@echo $(CC) -Wall -Wextra -Werror && $(MAKE) -s all

format:
	clang-format -i $(C_FILES)

tidy: $(TIDY_STAMPS)

$(BUILD)/tidy/%.ok: %.c .clang-tidy $(BUILD)/syscall_names.inc
	@mkdir -p $(@D)
	clang-tidy --quiet $< -- $(LANGUAGE) -mfsgsbase >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@
