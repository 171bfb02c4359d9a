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

# For libFuzzer; tests/fuzz/build.mk has the rest.
CC.fuzz := clang
FLAGS.fuzz := -O1 -DPICKET_SANITIZE -fsanitize=address,undefined -fno-sanitize-recover=all \
	-fno-omit-frame-pointer

ifndef FLAGS.$(VARIANT)
$(error there is no variant "$(VARIANT)"; scripts/variants.mk lists them)
endif
