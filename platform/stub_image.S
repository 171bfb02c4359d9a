/* The stub's image, as data in the sentry. */
	.section .rodata
	.balign 16
	.globl stub_image, stub_image_limit
stub_image:
	.incbin STUB_IMAGE
stub_image_limit:

	.section .note.GNU-stack, "", @progbits
