#!/bin/bash
# A program with threads and a child, linked against musl both ways.
cat >program.c <<'EOF'
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *wait_for_ever(void *unused)
{
	for (;;)
		pause();
}

int main(void)
{
	pthread_t thread;
	void *result;

	pthread_create(&thread, NULL, wait_for_ever, NULL);
	if (setgid(1) || pthread_cancel(thread) || pthread_join(thread, &result))
		return 1;
	printf("%d %d\n", result == PTHREAD_CANCELED, WEXITSTATUS(system("exit 5")));
}
EOF
musl-gcc -static -o static program.c
musl-gcc -o dynamic program.c
[[ $(./static) == "1 5" ]]
[[ $(./dynamic) == "1 5" ]]
