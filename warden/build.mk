# The warden and the clerk are programs of their own, so that picket never loads a TLS library.
POLICY := $(call objects,$(wildcard warden/*.c) $(call sources,warden/policy))
WARDEN := $(call objects,$(call sources,warden/proxy))
CLERK := $(call objects,$(call sources,warden/clerk))
WARDEN_LIBRARIES := -Wl,--as-needed -lssl -lcrypto -lcares -lyaml -ljansson

# Debian 12 ships llhttp only as sources.
ifeq ($(wildcard /usr/include/llhttp.h),)
LANGUAGE += -isystem /usr/share/include/llhttp
WARDEN_LLHTTP := $(patsubst %,$(BUILD)/obj/llhttp/%.o,api http llhttp)
else
WARDEN_LIBRARIES += -lllhttp
endif

$(BUILD)/obj/llhttp/%.o: /usr/share/llhttp/%.c
	@mkdir -p $(@D)
	$(COMPILER) $(LANGUAGE) $(HARDENING) $(CODE_FLAGS) -c -o $@ $<

$(BUILD)/picket-warden: $(WARDEN) $(WARDEN_LLHTTP) $(BUILD)/shared.a $(BUILD)/base.a
	$(LINK) -pie -o $@ $^ $(WARDEN_LIBRARIES)

$(BUILD)/picket-clerk: $(CLERK) $(BUILD)/shared.a $(BUILD)/base.a
	$(LINK) -pie -o $@ $^ $(WARDEN_LIBRARIES)

# What they have in common with the command line. Each links only what it calls.
$(BUILD)/shared.a: $(POLICY) $(HOST)
	$(RM) $@ && $(AR) rcsTP $@ $^

$(BUILD)/picket: $(POLICY)
all: $(BUILD)/picket-clerk $(BUILD)/picket-warden
