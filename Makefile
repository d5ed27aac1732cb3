# make            build build/jvmsnoop (V=1 shows commands, WERROR=1 makes warnings errors)
# make demo       install what is missing, build, and trace a real JVM
# make examples   the programs that the manual's pages run, in build/examples
# make test       unit and end-to-end tests; JDKS=all fetches JDK 8, 11, 21 and 25 first
# make test-kernels  the core of those tests on Linux 6.1 and 6.12, under QEMU
# make test-jdks     the core of those tests on more builds, from JDK 8.0.192 to 28
# make test-leaks    the search for a leak, on every row of its table, at the default budget
# make test-lockup   ROUNDS starts and stops of `trace` on Linux 6.1, to find a lock-up
# make lint       format check and linters; `make format` rewrites
# make bench      benchmarks; BENCH=NAME runs one
# make fuzz       each libFuzzer target, for FUZZ_SECONDS
# make docs       regenerate docs/events.md from the event table
# make install    honours prefix, sysconfdir and DESTDIR
# make deb        a Debian package, in build/
# make STATIC=1   build/static/jvmsnoop, which needs no library, and lacks S3 and extensions
# make CROSS=arm64   build/arm64/jvmsnoop; also with STATIC=1, and for `deb`
# make test-cross    that build, and the planned sites in two of Debian's arm64 libjvms
# make test-arm64    those in more libjvms, and the unit tests and the core under QEMU
# make test-arm64-image  the image for both architectures; that for arm64 runs under qemu-user
# make test-kubernetes  a real API server's verdict on the DaemonSet
# make test-fleet    the unit under systemd, the image, the DaemonSet, and the .deb on Debian 13

VERSION := 0.1.0
BUILD ?= build$(CROSS:%=/%)
prefix ?= /usr/local
sysconfdir ?= $(if $(filter /usr,$(prefix)),,$(prefix))/etc
PROGRAM := $(BUILD)/$(if $(filter-out 0,$(STATIC)),static/)jvmsnoop

CFLAGS ?= -O2 -g
CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
PKG_CONFIG ?= pkg-config
# Debian's, as it sees the pytest that tools/setup.sh installs.
PYTHON ?= /usr/bin/python3
FUZZ_SECONDS ?= 30
MORE_JDKS ?= 8.0.192,10,22,24,26-sid,27-sid,28-sid 8-sid
KERNELS ?= 6.1 6.12
KERNEL_TESTS ?= core
ROUNDS ?= 100
ARM64_LIBJVMS ?= bullseye-11 bookworm-17 trixie-21 trixie-25 sid-8 sid-17 sid-25 sid-27
ARM64_JDKS ?= 17 25

ifeq ($(CROSS),arm64)
export SYSROOT := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/jvmsnoop/arm64/sysroot
# Without -B, the compiler would prefer its own glibc, which gets no security updates.
export CC := aarch64-linux-gnu-gcc --sysroot=$(SYSROOT) -B$(SYSROOT)/usr/lib/aarch64-linux-gnu
export STRIP := aarch64-linux-gnu-strip
PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig $(PKG_CONFIG)
EMULATOR := qemu-aarch64 -L $(SYSROOT)
else ifneq ($(CROSS),)
$(error CROSS=$(CROSS): the only cross build is CROSS=arm64)
endif

LIBRARIES := libbpf libelf libdw capstone libmd zlib liblz4 liblzma minizip inih libcap \
	libevent_extra libevent_core jansson
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wvla -Wno-unused-parameter \
	-Wno-missing-field-initializers $(if $(WERROR),-Werror)
# Expanded on use: the libraries may be installed by this very run.
C_OPTIONS = -std=gnu11 -D_GNU_SOURCE -DJVMSNOOP_VERSION='"$(VERSION)"' -Iuserspace -Ibpf \
	-isystem $(BUILD)/bpf $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(LIBRARIES))) \
	$(WARNINGS) $(CPPFLAGS)
LINK_OPTIONS = $(LDFLAGS) -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) -liberty -pthread -lm
STATIC_LINK_OPTIONS = $(LDFLAGS) -Wl,--start-group \
	$(shell $(PKG_CONFIG) --static --libs $(LIBRARIES)) -liberty -lzstd -Wl,--end-group -pthread -lm
HARDENING := -fstack-protector-strong -fPIE
SANITIZERS := -O1 -g $(if $(CROSS),,-fsanitize=address,undefined -fno-sanitize-recover=all)
BPF_OPTIONS = -std=gnu11 -target bpf -mcpu=v3 -O2 -g -Ibpf -Ivmlinux \
	-D__TARGET_ARCH_$(if $(filter aarch64%,$(shell $(CC) -dumpmachine)),arm64,x86) \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu -Wall $(if $(WERROR),-Werror)

SOURCES := $(sort $(shell find userspace -name '*.c'))
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
# Only the files that name JVMSNOOP_STATIC are built twice, so no header may.
STATIC_SOURCES := $(shell grep -l JVMSNOOP_STATIC $(SOURCES))
STATIC_OBJECTS := $(STATIC_SOURCES:%.c=$(BUILD)/static/%.o) \
	$(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out $(STATIC_SOURCES),$(SOURCES)))
LIBRARY_SOURCES := $(filter-out userspace/cli/main.c,$(SOURCES))
# The programs of one folder under bpf/ share maps, and are linked into one skeleton.
BPF_SOURCES := $(wildcard bpf/*/*.bpf.c)
SKELETONS := $(patsubst bpf/%/,$(BUILD)/bpf/%.skel.h,$(sort $(dir $(BPF_SOURCES))))
UNIT_SOURCES := $(sort $(shell find tests/unit -name '*.c'))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(foreach file,$(UNIT_SOURCES),$(if $(findstring /test_,$(file)),$(file))))
# These need openat2, a clone that shares memory, or guard pages, all of which qemu-user lacks.
GUEST_UNIT_TESTS := $(if $(CROSS),$(addprefix tests/unit/,binary/test_debug_file host/test_helper \
	host/test_pages host/test_process hotspot/test_agent_file output/test_outputs))
UNIT_SUPPORT := $(filter-out $(UNIT_TESTS:$(BUILD)/%=%.c),$(UNIT_SOURCES))
E2E_PROGRAMS := $(addprefix $(BUILD)/,event-reference jvmsnoop-with-stacks fault-stacks \
	list-plan static/jvmsnoop)
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))
MANUALS := $(patsubst docs/%.scd,$(BUILD)/%,$(wildcard docs/man/*.scd))
C_FILES = $(shell find bpf vmlinux userspace tests tools -name '*.[ch]')

comma := ,
Q := $(if $(V),,@)
step = @mkdir -p $(@D) $(if $(V),,&& printf '  %-6s %s\n' $(1) $@)
parallel = $(MAKE) --no-print-directory $(if $(findstring -j,$(MAKEFLAGS)),,-j$(shell nproc))

.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:
.PHONY: all bench clean deb demo docs examples format fuzz install lint test test-unit test-e2e \
	test-arm64 test-arm64-guests test-arm64-image test-cross test-fleet test-jdks test-kernels \
	test-kubernetes test-leaks test-lockup tidy uninstall

all: $(PROGRAM)

$(BUILD)/jvmsnoop: $(OBJECTS)
	$(call step,LD)
	$(Q)$(CC) $(CFLAGS) -pie -Wl,-z,relro,-z,now -o $@ $^ $(LINK_OPTIONS)

# The linker warns of glibc's name services. host/user.c has them read files only.
# Probes are timed on the program's own functions, which are found by .eh_frame_hdr.
$(BUILD)/static/jvmsnoop: $(STATIC_OBJECTS)
	$(call step,LD)
	$(Q)$(CC) $(CFLAGS) -static -Wl,--eh-frame-hdr -o $@ $^ $(STATIC_LINK_OPTIONS)

$(BUILD)/static/%.o: %.c | $(SKELETONS)
	$(call step,CC)
	$(Q)$(CC) $(C_OPTIONS) -DJVMSNOOP_STATIC $(HARDENING) $(CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/obj/%.o: %.c | $(SKELETONS)
	$(call step,CC)
	$(Q)$(CC) $(C_OPTIONS) $(HARDENING) $(CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	$(call step,BPF)
	$(Q)$(CLANG) $(BPF_OPTIONS) -MMD -MP -c -o $@ $<

$(BUILD)/bpf/%.skel.h: $$(addprefix $(BUILD)/,$$(addsuffix .o,$$(basename $$(wildcard bpf/$$*/*.bpf.c))))
	$(call step,SKEL)
	$(Q)$(BPFTOOL) gen object $(@:.skel.h=.o) $^
	$(Q)$(BPFTOOL) gen skeleton $(@:.skel.h=.o) name $*_bpf > $@

$(BUILD)/asan/%.o: %.c | $(SKELETONS)
	$(call step,ASAN)
	$(Q)$(CC) $(C_OPTIONS) -Itests/unit $(SANITIZERS) -MD -MP -c -o $@ $<

$(BUILD)/libfuzzer/%.o: %.c | $(SKELETONS)
	$(call step,FUZZ)
	$(Q)$(CLANG) $(C_OPTIONS) $(SANITIZERS) -fsanitize=fuzzer-no-link -MD -MP -c -o $@ $<

$(BUILD)/asan/all.a: $(patsubst %.c,$(BUILD)/asan/%.o,$(LIBRARY_SOURCES) $(UNIT_SUPPORT))
$(BUILD)/libfuzzer/all.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/libfuzzer/%.o)
$(BUILD)/asan/all.a $(BUILD)/libfuzzer/all.a:
	$(call step,AR)
	$(Q)$(RM) $@ && $(AR) qcsT $@ $^

$(BUILD)/tests/unit/%: $(BUILD)/asan/tests/unit/%.o $(BUILD)/asan/all.a
	$(call step,LD)
	$(Q)$(CC) $(SANITIZERS) -o $@ $^ -lcmocka $(LINK_OPTIONS)

$(BUILD)/tests/fuzz/%: $(BUILD)/libfuzzer/tests/fuzz/%.o $(BUILD)/libfuzzer/all.a
	$(call step,LD)
	$(Q)$(CLANG) $(SANITIZERS) -fsanitize=fuzzer -o $@ $^ $(LINK_OPTIONS)

$(BUILD)/man/%: docs/man/%.scd
	$(call step,MAN)
	$(Q)scdoc < $< > $@

$(BUILD)/event-reference: $(BUILD)/obj/tools/event_reference.o $(BUILD)/obj/userspace/event/schema.o
	$(call step,LD)
	$(Q)$(CC) $(CFLAGS) -o $@ $^

# For test_plans.py.
$(BUILD)/list-plan: $(BUILD)/obj/tests/e2e/list_plan.o $(LIBRARY_SOURCES:%.c=$(BUILD)/obj/%.o)
	$(call step,LD)
	$(Q)$(CC) $(CFLAGS) -o $@ $^ $(LINK_OPTIONS)

# For test_stack_traces.py: another event table in place of ours.
$(BUILD)/jvmsnoop-with-stacks: $(BUILD)/obj/tests/e2e/with_stacks.o $(filter-out %/event/schema.o,$(OBJECTS))
	$(call step,LD)
	$(Q)$(CC) $(CFLAGS) -o $@ $^ $(LINK_OPTIONS)

# For test_unwinder.py.
$(BUILD)/fault-stacks: $(BUILD)/obj/tests/e2e/fault_stacks.o $(LIBRARY_SOURCES:%.c=$(BUILD)/obj/%.o) \
		| $(BUILD)/fault_stacks.bpf.o
	$(call step,LD)
	$(Q)$(CC) $(CFLAGS) -o $@ $^ $(LINK_OPTIONS)

$(BUILD)/fault_stacks.bpf.o: tests/e2e/fault_stacks.bpf.c
	$(call step,BPF)
	$(Q)$(CLANG) $(BPF_OPTIONS) -MMD -MP -c -o $@ $<

docs: $(BUILD)/event-reference
	$(Q)$< > docs/events.md

demo:
	$(Q)tools/setup.sh demo
	$(Q)$(parallel) all
	$(Q)tools/demo.sh $(BUILD)

examples:
	$(Q)tools/setup.sh demo
	$(Q)tools/demo/examples.sh $(BUILD)/examples

test:
	$(Q)tools/setup.sh test $(JDKS)
	$(Q)$(parallel) all $(UNIT_TESTS) $(E2E_PROGRAMS)
	$(Q)$(MAKE) --no-print-directory test-unit test-e2e

test-unit: $(filter-out $(GUEST_UNIT_TESTS:%=$(BUILD)/%),$(UNIT_TESTS))
	$(Q)failed=0; for test in $^; do $(EMULATOR) $$test || failed=1; done; exit $$failed

test-e2e: all $(E2E_PROGRAMS)
	$(Q)JVMSNOOP_BUILD=$(BUILD) JDKS=$(JDKS) $(PYTHON) -m pytest tests/e2e $(PYTEST_ARGS)

test-kernels:
	$(Q)tools/setup.sh test && tools/setup.sh kernels
	$(Q)$(parallel) all
	$(Q)PYTEST_ARGS="$(PYTEST_ARGS)" tools/test-kernels.sh $(BUILD) $(KERNEL_TESTS) $(KERNELS)

# A run has one JDK of each major version, so a blank parts the runs.
test-jdks:
	$(Q)tools/setup.sh test && tools/setup.sh jdks
	$(Q)tools/more-jdks.sh $(subst $(comma), ,$(MORE_JDKS))
	$(Q)for jdks in $(MORE_JDKS); do $(MAKE) --no-print-directory test-e2e JDKS=$$jdks \
		PYTEST_ARGS="-m jdk_core $(PYTEST_ARGS)" || exit; done

check_arm64_sites = tools/setup.sh sites && tools/arm64-trees.sh $(1:%=libjvm-%) && \
	JVMSNOOP_BUILD=$(BUILD) ARM64_LIBJVMS="$(1)" \
	$(PYTHON) -m pytest -m arm64_sites tests/e2e/test_plans_arm64.py

test-cross:
	$(Q)tools/setup.sh cross
	$(Q)$(parallel) CROSS=arm64 BUILD=$(BUILD)/arm64-O0 CFLAGS=-O0 all
	$(Q)$(parallel) all $(BUILD)/list-plan
	$(Q)$(call check_arm64_sites,bookworm-17 trixie-25)

test-arm64:
	$(Q)tools/setup.sh cross && tools/setup.sh arm64
	$(Q)$(parallel) all $(BUILD)/list-plan
	$(Q)$(call check_arm64_sites,$(ARM64_LIBJVMS))
	$(Q)$(parallel) CROSS=arm64 BUILD=$(BUILD)/arm64 test-unit
	$(Q)$(parallel) CROSS=arm64 BUILD=$(BUILD)/arm64 test-arm64-guests

test-arm64-guests: all $(addprefix $(BUILD)/,static/jvmsnoop fault-stacks list-plan $(GUEST_UNIT_TESTS))
	$(Q)$(MAKE) --no-print-directory deb
	$(Q)tools/arm64-trees.sh $(ARM64_JDKS:%=guest-%)
	$(Q)PYTEST_ARGS="$(PYTEST_ARGS)" UNIT_TESTS="$(GUEST_UNIT_TESTS)" \
		tools/test-arm64.sh $(BUILD) $(ARM64_JDKS)

test-arm64-image:
	$(Q)tools/setup.sh fleet && tools/arm64-trees.sh sysroot
	$(Q)$(parallel) all
	$(Q)tools/debian-roots.sh 12-arm64
	$(Q)JVMSNOOP_BUILD=$(BUILD) tools/emulating-arm64.sh \
		$(PYTHON) -m pytest tests/e2e -n 0 -v -m arm64_image $(PYTEST_ARGS)

test-leaks:
	$(Q)tools/setup.sh test
	$(Q)$(MAKE) --no-print-directory test-e2e PYTEST_ARGS="-m attribution -rP $(PYTEST_ARGS)"

test-lockup:
	$(Q)tools/setup.sh test && tools/setup.sh kernels
	$(Q)$(parallel) all
	$(Q)ROUNDS=$(ROUNDS) tools/test-kernels.sh $(BUILD) lockup 6.1

test-kubernetes:
	$(Q)tools/setup.sh kubernetes
	$(Q)tools/kubernetes/dry-run.sh

test-fleet:
	$(Q)tools/setup.sh fleet
	$(Q)$(parallel) all
	$(Q)tools/debian-roots.sh node 12 13
	$(Q)JVMSNOOP_BUILD=$(BUILD) $(PYTHON) -m pytest tests/e2e -n 0 -v -m fleet $(PYTEST_ARGS)

bench:
	$(Q)tools/setup.sh bench $(JDKS)
	$(Q)$(parallel) all
	$(Q)JVMSNOOP_BUILD=$(BUILD) $(PYTHON) -m tools.bench $(BENCH)

fuzz:
	$(Q)tools/setup.sh fuzz
	$(Q)$(parallel) all $(FUZZERS)
	$(Q)tools/fuzz.sh $(BUILD) $(FUZZ_SECONDS) $(FUZZERS)

lint:
	$(Q)tools/setup.sh lint
	$(Q)clang-format --dry-run --Werror $(C_FILES)
	$(Q)$(parallel) tidy
	$(Q)tools/lint-scripts.sh

format:
	$(Q)clang-format -i $(C_FILES)

tidy: $$(patsubst %.c,$(BUILD)/tidy/%.ok,$$(filter %.c,$$(C_FILES)))

JDK_HEADERS = $(dir $(realpath $(shell command -v javac)))../include
$(BUILD)/tidy/%.ok: TIDY_OPTIONS = $(C_OPTIONS) -Itests/unit -isystem $(JDK_HEADERS) \
	-isystem $(JDK_HEADERS)/linux
$(BUILD)/tidy/%.bpf.ok: TIDY_OPTIONS = $(BPF_OPTIONS)
$(BUILD)/tidy/%.ok: %.c .clang-tidy | $(SKELETONS)
	$(call step,TIDY)
	$(Q)clang-tidy --quiet $< -- $(TIDY_OPTIONS) -fno-caret-diagnostics
	$(Q)$(CLANG) $(TIDY_OPTIONS) -MM -MP -MT $@ -MF $(@:.ok=.d) $< && touch $@

INSTALLED_UNIT = $(DESTDIR)$(prefix)/lib/systemd/system/jvmsnoop.service
INSTALLED_COMPLETION = $(DESTDIR)$(prefix)/share/bash-completion/completions/jvmsnoop
INSTALLED_RULES = $(DESTDIR)$(prefix)/share/jvmsnoop/prometheus-rules.yml
INSTALLED_SQL = $(DESTDIR)$(prefix)/share/jvmsnoop/history.sql
INSTALLED_CONFIG = $(DESTDIR)$(sysconfdir)/jvmsnoop.conf

# Settings that were edited are neither replaced nor removed.
install: all $(MANUALS)
	install -D -m 755 -t $(DESTDIR)$(prefix)/bin $(PROGRAM)
	install -D -m 644 -t $(DESTDIR)$(prefix)/share/man/man1 $(MANUALS)
	install -D -m 644 -t $(DESTDIR)$(prefix)/include/jvmsnoop userspace/event/extension.h
	install -D -m 644 tools/package/completion.bash $(INSTALLED_COMPLETION)
	install -D -m 644 tools/prometheus/rules.yml $(INSTALLED_RULES)
	install -D -m 644 tools/sql/history.sql $(INSTALLED_SQL)
	install -D -m 644 tools/package/jvmsnoop.service $(INSTALLED_UNIT)
	sed -i 's|@bindir@|$(prefix)/bin|; s|@sysconfdir@|$(sysconfdir)|' $(INSTALLED_UNIT)
	test -e $(INSTALLED_CONFIG) || install -D -m 644 tools/package/jvmsnoop.conf $(INSTALLED_CONFIG)

uninstall:
	$(RM) $(DESTDIR)$(prefix)/bin/jvmsnoop $(DESTDIR)$(prefix)/include/jvmsnoop/extension.h \
		$(addprefix $(DESTDIR)$(prefix)/share/man/man1/,$(notdir $(MANUALS))) \
		$(INSTALLED_COMPLETION) $(INSTALLED_RULES) $(INSTALLED_SQL) $(INSTALLED_UNIT)
	! cmp -s tools/package/jvmsnoop.conf $(INSTALLED_CONFIG) || $(RM) $(INSTALLED_CONFIG)

deb:
	$(Q)tools/setup.sh $(if $(CROSS),cross,deb)
	$(Q)$(RM) -r $(BUILD)/deb
	$(Q)umask 022 && $(parallel) install prefix=/usr sysconfdir=/etc DESTDIR=$(BUILD)/deb
	$(Q)tools/package/deb.sh $(BUILD)/deb $(VERSION) $(BUILD)

clean:
	$(RM) -r $(BUILD)

-include $(shell find $(BUILD) -name '*.d' -type f 2>/dev/null)
