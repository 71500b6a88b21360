# Builds libenvfuzz-heap.so, the heap checker.

# It defines the C library's functions, so the compiler must not know them, nor the headers rename
# them. Its callers' stacks are unwound through it.
SANITIZE_FLAGS := $(filter-out -include include/hidden.h -fbuiltin,$(FLAGS)) \
    -fasynchronous-unwind-tables -D__NO_INLINE__ -fno-delete-null-pointer-checks -fno-plt \
    -Wno-maybe-uninitialized
SANITIZE_SOURCES := $(wildcard guest/heap/*.c) base/text.c

# These run between two instructions of the program.
$(OBJECTS)/heap/guest/heap/access.c.o $(OBJECTS)/heap/guest/heap/blocks.c.o: \
    SANITIZE_FLAGS += -mgeneral-regs-only

all: $(OUT)/libenvfuzz-heap.so

# It names no symbol version, so it loads beside any glibc. Before 2.34 dlsym is in libdl, which an
# empty stand-in gets it to ask for.
$(OUT)/libenvfuzz-heap.so: $(SANITIZE_SOURCES:%=$(OBJECTS)/heap/%.o)
	@mkdir -p $(@D)
	$(CC) -shared -nostdlib -Wl,-soname,libdl.so.2 -x c /dev/null -o $(OBJECTS)/heap/libdl.so
	$(CC) -shared -nostdlib -Wl,-soname,$(@F),-Bsymbolic,-z,now,-z,relro,--eh-frame-hdr $^ \
	    -Wl,--no-as-needed $(OBJECTS)/heap/libdl.so -o $@

$(OBJECTS)/heap/%.o: % Makefile guest/heap/heap.mk
	@mkdir -p $(@D)
	$(CC) $(SANITIZE_FLAGS) -c $< -o $@
