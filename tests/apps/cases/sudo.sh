#!/bin/bash
# An ordinary user becomes root, also through sudo's own pseudo-terminal, and another is refused.
[[ $(runuser -u guest -- sudo id -u) == 0 ]]
[[ $(runuser -u guest -- sudo -u nobody id -un) == nobody ]]
[[ $(runuser -u guest -- script -qec 'sudo tty' /dev/null) == */dev/pts/1* ]]
[[ $(runuser -u nobody -- sudo -n true 2>&1) == *"password is required"* ]]
