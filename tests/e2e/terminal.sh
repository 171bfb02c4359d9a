#!/bin/bash
# `picket do` on a terminal of the host's, driven as a person would drive it.
exec python3 "$(dirname "$0")/terminal.py"
