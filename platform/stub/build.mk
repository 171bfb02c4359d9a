# The stub is freestanding, and is built the same way whatever CFLAGS says.
STUB_FLAGS := $(LANGUAGE) $(WARNINGS) -O2 -fPIE -ffreestanding -mgeneral-regs-only -mfsgsbase -fno-jump-tables \
	-fno-stack-protector -fcf-protection=none -fno-asynchronous-unwind-tables -U_FORTIFY_SOURCE

$(BUILD)/stub.elf: $(wildcard platform/stub/*.[chS]) platform/stub/stub.ld base/compiler.h $(wildcard platform/*.h)
	@mkdir -p $(@D)
	$(CC) $(STUB_FLAGS) -nostdlib -static -no-pie -Wl,--build-id=none,--no-relax -T platform/stub/stub.ld \
		-o $@ $(filter %.c %.S,$^)

$(BUILD)/stub.bin: $(BUILD)/stub.elf
	objcopy -O binary -j .image $< $@

$(BUILD)/obj/platform/stub_image.o: platform/stub_image.S $(BUILD)/stub.bin
	@mkdir -p $(@D)
	$(CC) -DSTUB_IMAGE='"$(BUILD)/stub.bin"' -c -o $@ $<
