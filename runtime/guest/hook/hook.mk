# Builds libenvfuzz.so, the library that a patched libc loads, and installs the hook header.

# Unlike the runtime it imports a few functions, and a cancelled thread unwinds through it.
PRELOAD_FLAGS := $(filter-out -include include/hidden.h,$(FLAGS)) -fasynchronous-unwind-tables \
    -ftls-model=initial-exec
PRELOAD_SOURCES := $(wildcard guest/hook/*.c guest/hook/*.S) \
    $(patsubst %,base/%.c,call parts plan string sys text trace)

all: $(OUT)/libenvfuzz.so $(OUT)/include/envfuzz_hook.h

# It names no libc and no symbol version, so it loads beside any glibc.
$(OUT)/libenvfuzz.so: $(PRELOAD_SOURCES:%=$(OBJECTS)/shared/%.o) guest/hook/exports.map
	@mkdir -p $(@D)
	$(CC) -shared -nostdlib -Wl,-soname,$(@F),--version-script,guest/hook/exports.map \
	    -Wl,-z,now,-z,relro,--eh-frame-hdr $(filter %.o,$^) -o $@

$(OBJECTS)/shared/%.o: % Makefile guest/hook/hook.mk
	@mkdir -p $(@D)
	$(CC) $(PRELOAD_FLAGS) -mgeneral-regs-only -c $< -o $@

$(OUT)/include/envfuzz_hook.h: include/envfuzz_hook.h
	install -D -m 644 $< $@
