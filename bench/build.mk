# `picket bench` runs the directory picket-bench, which holds the driver and what that measures.
BENCH := $(BUILD)/picket-bench
BENCH_FILES := $(BENCH)/probe $(BENCH)/workloads \
	$(patsubst bench/driver/%,$(BENCH)/%,$(wildcard bench/driver/*.py))

all: $(BENCH_FILES)

# The probe stands for an ordinary program, so it is never sanitized.
$(BENCH)/probe: $(wildcard bench/probe/*) base/clock.h base/compiler.h
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O2 -pthread -o $@ $(filter %.c,$^)

$(BENCH)/workloads: bench/workloads
	install -D $< $@

$(BENCH)/%.py: bench/driver/%.py
	install -D -m 644 $< $@

# Without root there are no containers, and so nothing to check the cliffs against.
BENCH_FLAGS ?= --load both --repeats 3 $(if $(filter 0,$(shell id -u)),--containers all cliffs,all)

.PHONY: bench
bench:
	@scripts/install-packages build bench
	@$(MAKE) -s all
	$(BUILD)/picket bench --json $(BUILD)/bench.json --svg $(BUILD)/bench.svg $(BENCH_FLAGS)
