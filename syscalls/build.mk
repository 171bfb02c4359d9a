# The names of all syscalls, implemented or not, come from the kernel's headers.
$(BUILD)/syscall_names.inc: syscalls/numbers.h
	@mkdir -p $(@D)
	$(CC) -dM -E $< | sed -n 's/^#define __NR_\([a-z0-9_]*\) \([0-9]*\)$$/[\2] = "\1",/p' >$@

$(BUILD)/obj/syscalls/table.o: $(BUILD)/syscall_names.inc
