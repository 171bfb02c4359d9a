/*
 * The guest's side of a sweep: driver PATIENCE-MS [PREFIX...]. Runs each guest test again and
 * again, with one more call failed each time, until none is left. After each run it clears
 * everything away, and the sentry must then hold no more than before. A cache may grow once; a leak
 * grows each time that the same fault is repeated.
 */
#include <fts.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/statfs.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "tests/faults/protocol.h"
#include "tests/guest/harness.h"

#define RUN_LIMIT (60 * NS_PER_SECOND)
#define LOOK_INTERVAL (5 * NS_PER_MS)

enum {
	REPEATS = 4,
	SETTLING_US_MAX = 16000
};

struct holdings {
	struct census sentry;
	long tmpfs_blocks, tmpfs_files;
};

static nanoseconds patience;
static struct holdings before;
static sigset_t child_signal;

static long command(enum faults_command command, void *argument)
{
	return OK(syscall(SYS_faults, command, argument));
}

/* A test that has lost a process may wait for ever, so it gets only so long after a fault. */
static const char *await_verdict(pid_t child)
{
	nanoseconds deadline = deadline_after(RUN_LIMIT);
	struct timespec interval = ns_to_timespec(LOOK_INTERVAL);
	int status = 0;

	while (!verdict->failed && !OK(waitpid(child, &status, WNOHANG))) {
		if (command(FAULTS_STRUCK, NULL))
			deadline = min(deadline, deadline_after(patience));
		if (clock_now() > deadline)
			return "unfinished";
		sigtimedwait(&child_signal, NULL, &interval);
	}
	return verdict->failed ? "failed" : status ? "killed" : "passed";
}

static void remove_files(void)
{
	char *places[] = { "/work", "/tmp", "/small", "/dev/shm", "/dev/mqueue", NULL };
	FTS *walk = fts_open(places, FTS_PHYSICAL | FTS_NOSTAT, NULL);

	CHECK(walk);
	for (FTSENT *entry; (entry = fts_read(walk));)
		if (entry->fts_level > FTS_ROOTLEVEL && entry->fts_info != FTS_D)
			OK(remove(entry->fts_accpath));
	fts_close(walk);
}

static void remove_ipc_objects(void)
{
	union {
		struct msqid_ds queue;
		struct semid_ds set;
		struct shmid_ds segment;
		struct seminfo limits;
	} any;

	for (int i = msgctl(0, MSG_INFO, &any.queue); i >= 0; i--)
		msgctl(msgctl(i, MSG_STAT_ANY, &any.queue), IPC_RMID, NULL);
	for (int i = semctl(0, 0, SEM_INFO, &any); i >= 0; i--)
		semctl(semctl(i, 0, SEM_STAT_ANY, &any), 0, IPC_RMID);
	for (int i = shmctl(0, SHM_INFO, &any.segment); i >= 0; i--)
		shmctl(shmctl(i, SHM_STAT_ANY, &any.segment), IPC_RMID, NULL);
}

/* True if a call was failed. */
static bool run(const struct test *test, enum faults_command arm)
{
	*verdict = (struct verdict){ 0 };
	printf("run %s\n", test->name);

	pid_t child = SPAWN({
		sigprocmask(SIG_UNBLOCK, &child_signal, NULL);
		test_isolate(test);
		command(arm, NULL);
		test->run();
	});
	const char *ending = await_verdict(child);

	kill(-1, SIGKILL);
	while (waitpid(-1, NULL, __WALL) > 0)
		;
	command(FAULTS_DISARM, NULL);
	sigtimedwait(&child_signal, NULL, &(struct timespec){ 0 });
	printf("verdict %s %s\n", ending, strtok(verdict->reason, "\n") ?: "");
	remove_files();
	remove_ipc_objects();
	return command(FAULTS_STRUCK, NULL);
}

static struct holdings count_holdings(void)
{
	struct holdings now;
	struct statfs tmpfs;

	command(FAULTS_CENSUS, &now.sentry);
	OK(statfs("/tmp", &tmpfs));
	now.tmpfs_blocks = tmpfs.f_blocks - tmpfs.f_bfree;
	now.tmpfs_files = tmpfs.f_files - tmpfs.f_ffree;
	return now;
}

static const char *growth(const struct holdings *now)
{
	if (now->sentry.objects > before.sentry.objects)
		return "objects";
	if (now->sentry.descriptors > before.sentry.descriptors)
		return "descriptors";
	if (now->sentry.mappings > before.sentry.mappings)
		return "mappings";
	if (now->tmpfs_blocks > before.tmpfs_blocks || now->tmpfs_files > before.tmpfs_files)
		return "room in tmpfs";
	return NULL;
}

/* Names what the sentry has more of than last time, or gives NULL. Stubs take a while to die. */
static const char *settle(void)
{
	struct holdings now = count_holdings();

	for (int pause = 500; growth(&now) && pause <= SETTLING_US_MAX; pause *= 2) {
		usleep(pause);
		now = count_holdings();
	}

	const char *grown = growth(&now);

	before = now;
	return grown;
}

static void look_for_leak(const struct test *test)
{
	const char *grown = settle();

	for (int i = 0; grown && i < REPEATS; i++) {
		run(test, FAULTS_REPEAT);
		grown = settle();
	}
	if (!grown)
		return;
	command(FAULTS_EXPLAIN, NULL);
	printf("leak %s\n", grown);
}

static void sweep(const struct test *test)
{
	for (bool struck = true; struck;) {
		struck = run(test, FAULTS_ARM);
		look_for_leak(test);
	}
	printf("swept %s\n", test->name);
}

int main(int argc, char **argv)
{
	test_begin_program(argc, argv);
	CHECK(argc > 1);
	patience = strtol(argv[1], NULL, 10) * NS_PER_MS;
	setlinebuf(stdout);
	sigaddset(&child_signal, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child_signal, NULL);
	verdict = OK(mmap(NULL, sizeof(*verdict), PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	command(FAULTS_DRIVE, NULL);
	before = count_holdings();
	for_each_test(test)
		if ((*test)->run && test_is_wanted(*test, argv + 2))
			sweep(*test);
	return 0;
}
