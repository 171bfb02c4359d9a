#!/bin/bash
# A breakpoint in a second thread, stepping, a changed variable and a backtrace.
cat >program.c <<'EOF'
#include <pthread.h>

static int result;

static void *work(void *unused)
{
	int value = 20;
	value += 1;
	result = value;
	return unused;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, work, NULL);
	pthread_join(thread, NULL);
	return result;
}
EOF
cc -g -pthread -o program program.c
gdb -batch -ex 'break work' -ex run -ex 'next 2' -ex 'printf "value is %d\n", value' \
	-ex 'set var value = 7' -ex 'thread apply all backtrace' -ex continue ./program 2>&1 | tee log
grep -q 'value is 21' log
grep -q 'in main ()' log
grep -q 'exited with code 07' log
