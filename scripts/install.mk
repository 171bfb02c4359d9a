# make install  honours PREFIX and DESTDIR; make uninstall undoes it
# make deb      a Debian package, in the build directory

PREFIX ?= /usr/local
# picket looks for the rest of itself in ../libexec/picket, so these move only together.
BIN_DIR = $(DESTDIR)$(PREFIX)/bin
LIBEXEC_DIR = $(DESTDIR)$(PREFIX)/libexec/picket
MAN_DIR = $(DESTDIR)$(PREFIX)/share/man/man1
DOC_DIR = $(DESTDIR)$(PREFIX)/share/doc/picket
COMPLETION_DIR = $(DESTDIR)$(PREFIX)/share/bash-completion/completions

.PHONY: install uninstall deb

$(BUILD)/picket.1: $(BUILD)/picket scripts/make-manual
	scripts/make-manual $< >$@

install: all $(BUILD)/picket.1
	install -D -t "$(BIN_DIR)" $(BUILD)/picket
	install -D -t "$(LIBEXEC_DIR)" $(addprefix $(BUILD)/picket-,sentry warden clerk)
	install -D -t "$(LIBEXEC_DIR)/picket-bench" $(filter-out %.py,$(BENCH_FILES))
	install -m 644 -t "$(LIBEXEC_DIR)/picket-bench" $(filter %.py,$(BENCH_FILES))
	install -D -m 644 -t "$(MAN_DIR)" $(BUILD)/picket.1
	install -D -m 644 scripts/completion.bash "$(COMPLETION_DIR)/picket"
	install -D -m 644 -t "$(DOC_DIR)" LICENSE $(wildcard *.md)
	install -D -m 644 -t "$(DOC_DIR)/docs" $(wildcard docs/*.*)

uninstall:
	$(RM) "$(BIN_DIR)/picket" "$(MAN_DIR)/picket.1" "$(COMPLETION_DIR)/picket"
	$(RM) -r "$(LIBEXEC_DIR)" "$(DOC_DIR)"

deb:
	@scripts/install-packages build deb
	$(RM) -r $(BUILD)/deb
	@$(MAKE) -s install DESTDIR=$(BUILD)/deb/debian/picket PREFIX=/usr
	scripts/make-deb $(BUILD)/deb $(VERSION) $(BUILD)
