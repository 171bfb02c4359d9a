#!/bin/bash
# An interactive shell in tmux: suspending, resuming and interrupting a job, and resizing.
eventually() {
	for _ in {1..300}; do
		"$@" && return
		sleep 0.1
	done
	tmux capture-pane -p
	return 1
}
shows() { [[ $(tmux capture-pane -p) == *"$1"* ]]; }
runs() { [[ $(tmux display-message -p '#{pane_current_command}') == "$1" ]]; }

tmux new-session -d -x 80 -y 24 'bash --norc'
tmux send-keys 'sleep 1000' Enter
eventually runs sleep
tmux send-keys C-z
eventually shows Stopped
tmux send-keys fg Enter
eventually runs sleep
tmux send-keys C-c
eventually runs bash
tmux resize-window -x 100 -y 30
tmux send-keys 'echo "status $?"; sleep 1; stty size' Enter
eventually shows 'status 130'
eventually shows '30 100'
tmux kill-server
