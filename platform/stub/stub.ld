/* One flat, read-only image that runs at any address. */
SECTIONS
{
	.image 0 : {
		*(.header)
		*(.text*)
		*(.rodata*)
		HIDDEN(stub_image_end = .);
	}
	.writable : { *(.data*) *(.bss*) *(.got*) }
	/DISCARD/ : { *(.note*) *(.comment) *(.eh_frame) }
}
ASSERT(SIZEOF(.writable) == 0, "the stub can have no data and no relocations")
