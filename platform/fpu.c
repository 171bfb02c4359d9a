#include "platform/fpu.h"

#include <cpuid.h>
#include <string.h>
#include <sys/platform/x86.h>

#include "platform/platform.h"

enum {
	FEATURE_X87 = 0,
	FEATURE_SSE = 1,
	FEATURE_AVX = 2,
	FEATURE_OPMASK = 5,
	FEATURE_ZMM_UPPER = 6,
	FEATURE_ZMM_HIGH = 7,
	FEATURE_APX = 19,
};

/* Protection keys and AMX each need a syscall that guests do not have. */
#define GUEST_FEATURES                                                                  \
	(BIT(FEATURE_X87) | BIT(FEATURE_SSE) | BIT(FEATURE_AVX) | BIT(FEATURE_OPMASK) | \
	 BIT(FEATURE_ZMM_UPPER) | BIT(FEATURE_ZMM_HIGH) | BIT(FEATURE_APX))

enum {
	XSAVE_LEAF = 0xd,
	INITIAL_CONTROL_WORD = 0x37f,
	INITIAL_MXCSR = 0x1f80,
	OLDEST_MXCSR_MASK = 0xffbf
};

struct xsave_start {
	struct user_fpregs_struct legacy;
	uint64_t features, reserved[7];
};

static union {
	struct xsave_start start;
	uint8_t bytes[PLATFORM_FPU_MAX];
} initial_state;
static uint32_t mxcsr_mask;

bool fpu_init(void)
{
	struct user_fpregs_struct legacy __attribute__((aligned(16)));
	uint32_t low, high;

	if (!CPU_FEATURE_PRESENT(OSXSAVE))
		return false;
	__asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
	platform_info.fpu_features = ((uint64_t)high << 32 | low) & GUEST_FEATURES;
	platform_info.fpu_size = sizeof(struct xsave_start);
	for (unsigned feature = FEATURE_AVX; feature <= FEATURE_APX; feature++) {
		unsigned size, offset, unused;

		if (!(platform_info.fpu_features & BIT(feature)))
			continue;
		__cpuid_count(XSAVE_LEAF, feature, size, offset, unused, unused);
		platform_info.fpu_size = max_t(size_t, platform_info.fpu_size, offset + size);
	}

	__asm__("fxsave64 %0" : "=m"(legacy));
	mxcsr_mask = legacy.mxcr_mask ?: OLDEST_MXCSR_MASK;
	initial_state.start.legacy.cwd = INITIAL_CONTROL_WORD;
	initial_state.start.legacy.mxcsr = INITIAL_MXCSR;
	return platform_info.fpu_size <= PLATFORM_FPU_MAX;
}

const void *fpu_initial_state(void)
{
	return &initial_state;
}

void fpu_hide_unsupported(void *state)
{
	struct xsave_start *start = state;

	start->features &= platform_info.fpu_features;
	memset(start->reserved, 0, sizeof(start->reserved));
}

bool fpu_is_valid(const void *state)
{
	const struct xsave_start *start = state;

	return !(start->legacy.mxcsr & ~mxcsr_mask) &&
	       !(start->features & ~platform_info.fpu_features) &&
	       !memcmp(start->reserved, initial_state.start.reserved, sizeof(start->reserved));
}
