# The seccomp filters are compiled from their tables here, and not each time a sandbox starts.

$(BUILD)/compile-filters: $(call objects,jail/compile.c $(wildcard jail/*_rules.c))
	$(LINK) -pie -o $@ $^ -lseccomp

$(BUILD)/filters.c: $(BUILD)/compile-filters
	$< >$@

$(BUILD)/obj/filters.o: $(BUILD)/filters.c
	$(COMPILE) -c -o $@ $<
