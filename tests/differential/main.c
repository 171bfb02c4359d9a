/* differential [FAMILY FIRST-SEED LAST-SEED]: prints those sequences, or else the families. */
#include <err.h>
#include <signal.h>
#include <sys/wait.h>

#include "tests/differential/sequence.h"

enum {
	STEPS = 150,
	LIMIT_SECONDS = 60
};

static const struct family *const families[] = {
	&host_files, &tmpfs_files,  &descriptors, &mappings,
	&pipes,	     &unix_sockets, &tcp_sockets, &udp_sockets,
};

static void take_step(const struct action *actions)
{
	unsigned total = 0;

	for (const struct action *action = actions; action->weight; action++)
		total += action->weight;
	for (unsigned chosen = below(total); chosen >= actions->weight; actions++)
		chosen -= actions->weight;
	actions->run();
}

/* It interrupts nothing but the syscall that raised it. */
static void on_broken_pipe(int signo)
{
	note(" SIGPIPE");
}

static void run_sequence(const struct family *family, unsigned long seed)
{
	char directory[64];

	snprintf(directory, sizeof(directory), "%s/%lu", family->directory, seed);
	umask(0);
	if (mkdir(directory, 0777) || chdir(directory))
		err(1, "%s", directory);
	closefrom(0);
	sigaction(SIGPIPE, &(struct sigaction){ .sa_handler = on_broken_pipe }, NULL);
	alarm(LIMIT_SECONDS);
	choice_seed(seed);
	if (family->prepare)
		family->prepare(seed);
	for (int step = 0; step < STEPS; step++)
		take_step(family->actions);
	_exit(0);
}

static void run_family(const struct family *family, unsigned long first, unsigned long last)
{
	transcript_open();
	for (unsigned long seed = first; seed <= last; seed++) {
		int status;

		note("seed %lu", seed);

		pid_t child = fork();

		if (child == 0)
			run_sequence(family, seed);
		if (child < 0 || waitpid(child, &status, 0) < 0)
			err(1, "cannot run a sequence");
		note("\nended with status %#x", status);
		transcript_flush();
	}
}

int main(int argc, char **argv)
{
	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		if (argc == 1) {
			puts(families[i]->name);
		} else if (argc == 4 && !strcmp(argv[1], families[i]->name)) {
			run_family(families[i], strtoul(argv[2], NULL, 10),
				   strtoul(argv[3], NULL, 10));
			return 0;
		}
	}
	if (argc > 1)
		errx(2, "give a family, a first seed and a last seed");
	return 0;
}
