# The stamp by which the programs of one build know each other.
FIND_STAMPED := find base gofer host jail platform runsc-compat sentry syscalls warden \
	-name '*.[chS]'

$(BUILD)/obj/base/stamp.o: $(shell $(FIND_STAMPED))
$(BUILD)/obj/base/stamp.o: COMPILE += -DSOURCE_HASH=\"$$($(FIND_STAMPED) | LC_ALL=C sort | \
	xargs cat | sha256sum | cut -c -16)\"

# Nothing in these two refers to it, so the archive would not supply it.
$(BUILD)/picket-warden $(BUILD)/picket-clerk: $(BUILD)/obj/base/stamp.o
