# The sentry under ThreadSanitizer. The sanitizer build's picket starts it, in the same looser jail.
.PHONY: test-races
test-races:
	@scripts/install-packages build test
	@$(MAKE) -s VARIANT=sanitize build/sanitize/picket build/tests/guest build/tests/storm
	@$(MAKE) -s VARIANT=races build/races/picket-sentry
	@tests/races/run
