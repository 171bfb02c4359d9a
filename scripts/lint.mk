C_FILES = $(shell find * -name '*.[ch]' -not -path 'build/*')
SCRIPTS = .ci/run $(shell grep -rlE '^(.!/bin/(ba)?sh|. shellcheck shell)' --exclude-dir=build *)
TIDY_STAMPS = $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))

.PHONY: lint format tidy eslint

lint:
	@scripts/install-packages build lint
	@echo clang-format && clang-format --dry-run -Werror $(C_FILES)
	@echo includes && scripts/check-includes
	@echo shellcheck && shellcheck --external-sources $(SCRIPTS)
	@echo flake8 && /usr/bin/flake8 --max-line-length 100 bench tests
	@echo mypy && /usr/bin/mypy --strict --cache-dir $(BUILD)/mypy bench/driver
	@echo eslint && $(MAKE) -s eslint
	@echo clang-tidy && $(MAKE) -s -k tidy
	@echo $(CC) -Wall -Wextra -Werror && $(MAKE) -s all

format:
	clang-format -i $(C_FILES)

# Debian's is too old to read modules with a top-level await.
$(BUILD)/eslint/node_modules:
	npm install --silent --no-audit --no-fund --prefix $(@D) eslint@9 @eslint/js@9 globals@15

eslint: $(BUILD)/eslint/node_modules
	cp scripts/eslint.config.mjs $(<D)
	$</.bin/eslint --config $(<D)/eslint.config.mjs tests

tidy: $(TIDY_STAMPS)

$(BUILD)/tidy/%.ok: %.c .clang-tidy $(BUILD)/syscall_names.inc
	@mkdir -p $(@D)
	clang-tidy --quiet $< -- $(LANGUAGE) -mfsgsbase >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@
