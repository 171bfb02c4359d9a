/* The small macros that every file uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define printf_like(format_index) __attribute__((format(printf, format_index, format_index + 1)))
#define fallthrough __attribute__((__fallthrough__))

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define BIT(n) (1UL << (n))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define min(a, b)                                  \
	({                                         \
		__auto_type min_a_ = (a);          \
		__auto_type min_b_ = (b);          \
		min_a_ < min_b_ ? min_a_ : min_b_; \
	})
#define max(a, b)                                  \
	({                                         \
		__auto_type max_a_ = (a);          \
		__auto_type max_b_ = (b);          \
		max_a_ > max_b_ ? max_a_ : max_b_; \
	})
#define min_t(type, a, b) min((type)(a), (type)(b))
#define max_t(type, a, b) max((type)(a), (type)(b))

/* `unit` is a power of two. */
#define align_down(value, unit) ((value) & ~((uint64_t)(unit)-1))
#define align_up(value, unit) align_down((value) + (unit)-1, unit)

#include <sys/user.h> /* PAGE_SIZE, PAGE_SHIFT */

/* True if the result does not fit. */
#define add_overflows(a, b, result) __builtin_add_overflow(a, b, result)
#define mul_overflows(a, b, result) __builtin_mul_overflow(a, b, result)

/* One access exactly, for memory that another thread or process may be changing. */
#define READ_ONCE(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define WRITE_ONCE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)
/* After copying such memory, stops the compiler from reading the original again. */
#define compiler_barrier() __asm__ volatile("" ::: "memory")
