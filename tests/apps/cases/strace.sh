#!/bin/bash
# A shell and its children are followed, and a running process is attached to.
strace -f -o log sh -c 'echo traced | cat; kill -TERM $$' || [[ $? == 143 ]]
grep -q 'execve("/usr/bin/cat"' log
grep -q 'write(1, "traced\\n", 7' log
grep -q 'killed by SIGTERM' log

# Where Yama restricts tracing, only an ancestor may attach.
sh -c 'sleep 2 & exec strace -o attached -p $!'
grep -q 'exited with 0' attached
