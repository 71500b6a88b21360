# Builds the runtime into $(OUT), beside the tables and the bindings that Python reads.
OUT ?= ../envfuzz/_native
OBJECTS ?= ../build/runtime
WERROR ?=
PYCPARSER_PYTHON ?= ../.venv/bin/python

# The runtime shares a process with the program, so it uses no C library, no thread-local storage
# (a stack protector would) and no vector registers.
FLAGS := -std=gnu11 -O2 -g -Wall -Wextra $(WERROR) -D_GNU_SOURCE -U_FORTIFY_SOURCE -I. -I$(OBJECTS) \
    -ffreestanding -fbuiltin -fPIC -fvisibility=hidden -include include/hidden.h \
    -fno-stack-protector -fno-stack-clash-protection -fcf-protection=none \
    -fno-asynchronous-unwind-tables -fno-strict-aliasing -fno-tree-loop-distribute-patterns -MMD
REGISTERS := -mgeneral-regs-only
$(OBJECTS)/fuzz/feedback/coverage.c.o: REGISTERS := -Wno-psabi

SOURCES := $(sort $(filter-out guest/%,$(wildcard *.c */*.[cS] */*/*.c)))
TABLES := $(patsubst ../%,$(OUT)/%,$(wildcard ../tab/*.tab))

all: $(OUT)/envfuzz-runtime $(OUT)/layout.py $(TABLES)

$(OUT)/envfuzz-runtime: $(SOURCES:%=$(OBJECTS)/%.o) runtime.ld
	@mkdir -p $(@D)
	$(CC) -nostdlib -static -no-pie -Wl,--no-relax,--build-id=none -T runtime.ld $(filter %.o,$^) -o $@

# Each row that says that the model answers a call needs a handler, or linking fails.
$(OBJECTS)/handlers.inc: ../tab/syscall.tab
	@mkdir -p $(@D)
	awk '$$3 == "model" || $$3 == "partly" { print "HANDLER(" $$1 ", " $$2 ")" }' $< >$@

$(OBJECTS)/model/model.c.o: $(OBJECTS)/handlers.inc

$(OBJECTS)/%.o: % Makefile
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(REGISTERS) -c $< -o $@

$(OUT)/layout.py: bindings.py $(wildcard include/layout/*.h)
	@mkdir -p $(@D)
	'$(PYCPARSER_PYTHON)' bindings.py '$(CC)' $(filter %.h,$^) >$@.new && mv $@.new $@

$(OUT)/tab/%: ../tab/%
	install -D -m 644 $< $@

include guest/hook/hook.mk
include guest/libfuzzer/driver.mk
include guest/heap/heap.mk
include guest/mutator/mutator.mk

# An earlier build may have depended on a header that is gone.
%.h: ;

-include $(shell find $(OBJECTS) -name '*.d' 2>/dev/null)
