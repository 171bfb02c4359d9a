#!/bin/bash
# make install, make deb, the manual page and completion.
# shellcheck source=tests/e2e/lib.bash
source "$(dirname "$0")/lib.bash"

# What ships is the release build, so these say nothing new of any other.
make_release() {
	[[ $PICKET == "$top/build/picket" ]] || skip "only the release build is packaged"
	env -u MAKEFLAGS -u MAKELEVEL make -s -C "$top" "$@"
}

test_installed_copy_runs_and_uninstalls() {
	make_release install DESTDIR="$PWD/staged area" PREFIX=/opt/picket
	local prefix="$PWD/staged area/opt/picket"
	mkdir project
	cd project
	equal "$("$prefix/bin/picket" 'do' -- echo installed)" installed
	contains "$("$prefix/bin/picket" bench --repeats 1 --target picket parent-pid)" 1.00x
	make_release uninstall DESTDIR="$scratch/staged area" PREFIX=/opt/picket
	equal "$(find "$prefix" -type f)" ""
}

test_package_names_its_libraries_and_runs() {
	command -v dpkg-shlibdeps >/dev/null || skip "it needs dpkg-dev"
	make_release deb
	local version package
	version=$(picket --version | awk 'NR == 1 { print $3 }')
	package=$top/build/picket_${version}_amd64.deb
	contains "$(dpkg-deb --field "$package" Depends)" libjansson
	dpkg-deb --extract "$package" root
	mkdir project
	cd project
	equal "$(../root/usr/bin/picket 'do' -- echo packaged)" packaged
}

test_manual_has_every_command_and_flag() {
	local command flag manual
	manual=$("$top/scripts/make-manual" "$PICKET" | sed 's/\\-/-/g')
	completes picket ''
	for command in "${COMPREPLY[@]}"; do
		contains "$manual" ".SS $command"
		completes picket "$command" -
		for flag in "${COMPREPLY[@]}"; do
			contains "$manual" "$flag"
		done
	done
}

# completes WORD...: leaves the offers for the last word in COMPREPLY.
completes() {
	# shellcheck source=scripts/completion.bash
	source "$top/scripts/completion.bash"
	COMP_WORDS=("$PICKET" "${@:2}") COMP_CWORD=$(($# - 1)) COMPREPLY=()
	_picket || true
}

test_completion_offers_commands_flags_and_programs() {
	completes picket --root somewhere del
	equal "${COMPREPLY[*]}" delete
	completes picket delete --fo
	equal "${COMPREPLY[*]}" --force
	completes picket --root del
	equal "${COMPREPLY[*]}" ""
	completes picket 'do' -- unam
	contains "${COMPREPLY[*]}" uname
}

test_completion_offers_containers() {
	start_box 'exec sleep 100'
	completes picket --root "$scratch/state" kill b
	equal "${COMPREPLY[*]}" box
}

run_tests "$@"
