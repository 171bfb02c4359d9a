# The ways to build Picket. Each has:
#   FLAGS.name        for compiling and linking, after CFLAGS
#   CC.name           its compiler, if it needs a particular one
#   SENTRY_LINK.name  how the sentry is linked, if not with -pie
# PICKET_SANITIZE loosens the jail enough for a runtime library to load and to write reports.

FLAGS.release := -D_FORTIFY_SOURCE=2
SENTRY_LINK.release := -static-pie

# With every frame on the stack, a report names each caller, and so does a fault test.
FLAGS.sanitize := -DPICKET_SANITIZE -fsanitize=address,undefined -fno-sanitize-recover=all \
	-fno-omit-frame-pointer -fno-optimize-sibling-calls

# Only for the sentry; tests/races/build.mk has the rest.
FLAGS.races := -O1 -g1 -DPICKET_SANITIZE -fsanitize=thread

# For libFuzzer; tests/fuzz/build.mk has the rest.
CC.fuzz := clang
FLAGS.fuzz := -O1 -DPICKET_SANITIZE -fsanitize=address,undefined -fno-sanitize-recover=all \
	-fno-omit-frame-pointer

# %c maps the counters from their file at start-up, so a process that is jailed or killed loses none.
CC.coverage := clang
FLAGS.coverage := -O1 -g0 -DPICKET_SANITIZE -DPICKET_COVERAGE -fcoverage-mapping \
	-fprofile-instr-generate=$(CURDIR)/build/coverage/counters/%c%m.profraw -fprofile-update=atomic \
	-mllvm -runtime-counter-relocation -Wno-unused-command-line-argument -Wno-unused-variable \
	-enable-trivial-auto-var-init-zero-knowing-it-will-be-removed-from-clang
SENTRY_LINK.coverage := -static-pie

ifndef FLAGS.$(VARIANT)
$(error there is no variant "$(VARIANT)"; scripts/variants.mk lists them)
endif
