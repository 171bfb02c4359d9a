/* Mappings and page faults. */
#include <sys/mman.h>

#include "bench/probe/probe.h"

#define FAULTED_SIZE (1UL << 20)

static char *map_memory(size_t size, int protection)
{
	return MUST(mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void use_and_unmap(size_t size)
{
	char *memory = map_memory(size, PROT_READ | PROT_WRITE);

	for (size_t offset = 0; offset < size; offset += PAGE_SIZE)
		memory[offset] = 1;
	MUST(munmap(memory, size));
}

static void map_page(void)
{
	use_and_unmap(PAGE_SIZE);
}
OPERATION("mappings", map_page, NULL);

static void fault_megabyte(void)
{
	use_and_unmap(FAULTED_SIZE);
}
OPERATION("mappings", fault_megabyte, NULL);

/* Neighbours differ in protection, so that they cannot merge. */
static void make_mappings(void)
{
	for (long index = 0; index < probe_population; index++)
		map_memory(PAGE_SIZE, index % 2 ? PROT_READ : PROT_NONE);
}

static void among_mappings(void)
{
	map_page();
}
OPERATION("scale", among_mappings, make_mappings);
