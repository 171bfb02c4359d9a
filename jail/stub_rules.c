/*
 * What a stub's own code may call, were the sentry to grant everything. platform/filter.c adds
 * where the call comes from, where a futex may be, and the need for a grant.
 */
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "jail/rules.h"
#include "jail/seccomp_abi.h"

#define PROTECTIONS (PROT_READ | PROT_WRITE | PROT_EXEC)
#define MAP_FLAGS                                                                              \
	(MAP_SHARED | MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS | MAP_NORESERVE | MAP_POPULATE | \
	 MAP_STACK)
#define STUB_CLONE (CLONE_PARENT | CLONE_FILES)
#define ADVICE(advice) ALLOW(madvise, "listed advice on guest memory", ARG_IS(2, advice))

const struct jail_rule jail_stub_rules[] = {
	ALLOW(futex, "taking turns on a channel; needs no grant", ARG_IS(1, FUTEX_WAIT)),
	ALLOW(futex, "taking turns on a channel; needs no grant", ARG_IS(1, FUTEX_WAKE)),
	ALLOW(futex, "waiting for a tracer", ARG_IS(1, FUTEX_WAIT_PRIVATE)),
	ALLOW(sched_yield, "taking turns on a core; needs no grant"),
	ALLOW(rt_sigreturn, "leaving a handler that interrupted the stub itself; needs no grant"),

	ALLOW(mmap, "guest mappings and channels", ARG_WITHIN(2, PROTECTIONS),
	      ARG_WITHIN(3, MAP_FLAGS)),
	ALLOW(munmap, "guest mappings"),
	ALLOW(mprotect, "guest mappings", ARG_WITHIN(2, PROTECTIONS)),
	ALLOW(mremap, "guest mappings",
	      ARG_WITHIN(3, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP)),
	ALLOW(msync, "guest mappings"),
	ADVICE(MADV_DONTNEED),
	ADVICE(MADV_FREE),
	ADVICE(MADV_REMOVE),
	ADVICE(MADV_DONTFORK),
	ADVICE(MADV_DOFORK),
	ADVICE(MADV_WIPEONFORK),
	ADVICE(MADV_KEEPONFORK),
	ADVICE(MADV_HUGEPAGE),
	ADVICE(MADV_NOHUGEPAGE),
	ADVICE(MADV_POPULATE_READ),
	ADVICE(MADV_POPULATE_WRITE),

	ALLOW(clone, "guest processes and threads", ARG_MASKED(0, ~(uint64_t)CLONE_VM, STUB_CLONE)),
	ALLOW(sigaltstack, "a new thread's handlers run on its channel", ARG_IS(1, 0)),
	ALLOW(prctl, "dying with the sentry", ARG_IS(0, PR_SET_PDEATHSIG), ARG_IS(1, SIGKILL)),
	ALLOW(seccomp, "a fresh stub adds the filter that asks for grants",
	      ARG_IS(0, SECCOMP_SET_MODE_FILTER),
	      ARG_IS(1, SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)),
	{ 0 },
};
