/* The seeded choices. Values cluster at the edges, where kernels differ. */
#include "tests/differential/sequence.h"

enum {
	DATA_STARTS = 251
};

static uint64_t state;
static char data[DATA_MAX + DATA_STARTS];

void choice_seed(unsigned long seed)
{
	state = seed;
	for (size_t i = 0; i < sizeof(data); i++)
		data[i] = (char)(1 + i % DATA_STARTS);
}

/* SplitMix64 */
unsigned below(unsigned limit)
{
	uint64_t mixed = state += 0x9e3779b97f4a7c15;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
	return (mixed ^ mixed >> 31) % limit;
}

int any_fd(void)
{
	int fd = (int)below(FD_SLOTS);

	for (int tries = 0; tries < 4 && fcntl(fd, F_GETFD) < 0; tries++)
		fd = (int)below(FD_SLOTS);
	return fd;
}

long any_size(void)
{
	return ONE_OF(0L, 1, below(16), below(200), below(2 * PAGE), PAGE, PAGE + 1,
		      below(DATA_MAX));
}

long any_offset(void)
{
	return ONE_IN(20) ? -1 : ONE_OF(0L, 0, 1, below(200), PAGE - 1, PAGE, below(4 * PAGE));
}

char *any_data(void)
{
	return data + below(DATA_STARTS);
}
