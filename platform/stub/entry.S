/*
 * The ways into and out of the stub.
 *
 * The stub never returns from a signal that came out of guest code. It moves the registers into
 * the channel and later resumes from there, which saves a syscall and makes every way out the same.
 */
#include <asm/errno.h>
#include <asm/unistd.h>

#include "platform/stub/abi.h"

#define CLONE_VM 0x100
#define PROT_READ_WRITE 3
#define MAP_SHARED_FIXED 0x11
#define MADV_DONTFORK 10
#define PR_SET_PDEATHSIG 1
#define FUTEX_WAIT_PRIVATE 128

.macro symbol name
	.globl \name
	.hidden \name
\name:
.endm

/* The sentry compares all six arguments with what it ordered, so unused ones are zero. */
.macro host_call number, a0, a1=$0, a2=$0, a3=$0, a4=$0, a5=$0
	mov $\number, %eax
	mov \a0, %rdi
	mov \a1, %rsi
	mov \a2, %rdx
	mov \a3, %r10
	mov \a4, %r8
	mov \a5, %r9
	syscall
.endm

/* r14 holds the signal, or 0. */
.macro follow_parent_in_death
	test %r14, %r14
	jz 9f
	host_call __NR_prctl, $PR_SET_PDEATHSIG, %r14
9:
.endm

.macro call_on_empty_stack function
	lea CHANNEL_SIZE(%rdi), %rsp
	call \function
.endm

	.section .header, "ax"
symbol stub_image_start
	.long start - stub_image_start
	.long signal_handler - stub_image_start
	.long signal_return - stub_image_start
	.long patched_entry - stub_image_start
	.long inject_call - stub_image_start
	.long inject_clone - stub_image_start
	.long inject_compare_exchange - stub_image_start

start:
	call_on_empty_stack stub_serve

signal_handler:
	pushq $0
	popfq				/* the host leaves the alignment check on */
	jmp stub_on_signal

signal_return:
	mov $__NR_rt_sigreturn, %eax
	syscall

/* The guest's stack is never touched, so its red zone is safe. */
	.balign 64
patched_entry:
	mov %rsp, %gs:REGS_RSP
	mov %gs:CHANNEL_SELF, %rsp
	lea REGS_RSP(%rsp), %rsp
	pushfq
	mov (%rsp), %r11
	pushq $USER_CODE_SEGMENT
	.irp register, rcx, rax, rdi, rsi, rdx, rcx, rax, r8, r9, r10, r11, rbx, rbp, r12, r13, r14, r15
	push %\register
	.endr
	lea -CHANNEL_REGS(%rsp), %rdi
	lea CHANNEL_SIZE(%rdi), %rsp
	test $FLAG_DIRECTION | FLAG_ALIGNMENT_CHECK | FLAG_NESTED_TASK, %r11d
	jz 1f
	pushq $0
	popfq
1:	call stub_on_patched_call

.macro pop_guest_registers
	lea CHANNEL_REGS(%rdi), %rsp
	.irp register, r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi
	pop %\register
	.endr
.endm

/* This only reads the channel, so a kick that lands anywhere in it simply starts it again. */
symbol stub_resume
symbol stub_resume_start
	cmpl $0, CHANNEL_INTERRUPT(%rdi)
	jne interrupted
	mov REGS_GS_BASE(%rdi), %rax
	test %rax, %rax
	jz 1f
	wrgsbase %rax
1:	mov REGS_RIP(%rdi), %rax
	cmp REGS_RCX(%rdi), %rax
	jne 2f
	cmpq $USER_CODE_SEGMENT, REGS_CS(%rdi)
	jne 2f
	testl $FLAG_TRAP | FLAG_RESUME, REGS_FLAGS(%rdi)
	jnz 2f
	pop_guest_registers		/* as after a syscall, rcx is free to hold the way back */
	lea 24(%rsp), %rsp
	popfq
	pop %rsp
	jmp *%rcx
2:	pop_guest_registers
	lea 8(%rsp), %rsp
	iretq
symbol stub_resume_end
interrupted:
	call_on_empty_stack stub_on_interrupt

symbol stub_syscall
	mov %rdi, %rax
	mov %rsi, %rdi
	mov %rdx, %rsi
	mov %rcx, %rdx
	mov %r8, %r10
	mov %r9, %r8
	mov 8(%rsp), %r9
	syscall
	ret

/* A forked child has no channel and so no stack: it starts from registers alone. */
symbol stub_clone
	.irp register, rbx, rbp, r12, r13, r14
	push %\register
	.endr
	mov (%rdi), %rbp
	mov 8(%rdi), %rbx
	mov 16(%rdi), %r12
	mov 24(%rdi), %r13
	mov 32(%rdi), %r14
	host_call __NR_clone, %rbp
	test %rax, %rax
	jz 1f
	.irp register, r14, r13, r12, rbp, rbx
	pop %\register
	.endr
	ret
1:	test $CLONE_VM, %ebp
	jz 2f
	lea CHANNEL_SIZE(%rbx), %rsp
	lea CHANNEL_SIGNAL_STACK(%rbx), %r12
	host_call __NR_sigaltstack, %r12
	jmp 3f
2:	host_call __NR_mmap, %rbx, $CHANNEL_SIZE, $PROT_READ_WRITE, $MAP_SHARED_FIXED, %r12, %r13
	host_call __NR_madvise, %rbx, $CHANNEL_SIZE, $MADV_DONTFORK
3:	follow_parent_in_death
	mov %rbx, %rdi
	jmp start

symbol stub_access_start
symbol stub_copy
	cmp $8, %rdx
	je 1f
	mov %rdx, %rcx
	rep movsb
	xor %eax, %eax
	ret
1:	mov (%rsi), %rax
	mov %rax, (%rdi)
	xor %eax, %eax
	ret

symbol stub_compare_exchange
	mov %esi, %eax
	lock cmpxchg %edx, (%rdi)
	ret
symbol stub_access_end
symbol stub_access_failed
	mov $-EFAULT, %rax
	ret

/* For the ptrace platform, which sets the registers and waits for the breakpoint. */
inject_call:
	syscall
	int3

inject_compare_exchange:
	lock cmpxchg %edx, (%rdi)
	int3

/* The child sleeps until its own server attaches. */
inject_clone:
	syscall
	test %rax, %rax
	jz 1f
	int3
1:	follow_parent_in_death
	lea stub_image_start(%rip), %rbx
	mov (%rbx), %ebp
2:	host_call __NR_futex, %rbx, $FUTEX_WAIT_PRIVATE, %rbp
	jmp 2b

	.section .note.GNU-stack, "", @progbits
