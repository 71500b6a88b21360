# Builds the driver for libFuzzer harnesses, the host for those that are shared objects, and the
# libraries that are preloaded. Beside them go the files that make the folder a Bazel module.

# Unlike the runtime, these are ordinary parts of the user's program.
DRIVER_FLAGS := -std=gnu11 -O2 -g -Wall -Wextra $(WERROR) -fPIC -U_FORTIFY_SOURCE
STOCK_FLAGS := $(DRIVER_FLAGS) -D_GNU_SOURCE -I. -shared -fvisibility=hidden -Wl,-z,now
DRIVER_FILES := driver.c BUILD.bazel MODULE.bazel launcher.sh
DRIVER_FILES += libenvfuzz-driver.a envfuzz-host libenvfuzz-preload.so libenvfuzz-malloc.so
DRIVER_INPUTS := $(addprefix guest/libfuzzer/,driver.c preload.h driver.mk) include/layout/mutator.h

all: $(addprefix $(OUT)/driver/,$(DRIVER_FILES))

$(OBJECTS)/hosted/driver-%.o: $(DRIVER_INPUTS)
	@mkdir -p $(@D)
	$(CC) $(DRIVER_FLAGS) -DENVFUZZ_PART_$* -c $< -o $@

$(OUT)/driver/libenvfuzz-driver.a: $(patsubst %,$(OBJECTS)/hosted/driver-%.o,MAIN RUN SHARED)
	@mkdir -p $(@D)
	rm -f $@
	$(AR) rcs $@ $^

$(OUT)/driver/envfuzz-host: guest/libfuzzer/host.c $(DRIVER_INPUTS)
	@mkdir -p $(@D)
	$(CC) $(DRIVER_FLAGS) -rdynamic $< -pthread -Wl,--no-as-needed -ldl -o $@

STOCK_SOURCES := $(patsubst %,guest/libfuzzer/%.c,preload limits mutating merging)
$(OUT)/driver/libenvfuzz-preload.so: $(STOCK_SOURCES) $(DRIVER_INPUTS)
	@mkdir -p $(@D)
	$(CC) $(STOCK_FLAGS) $(STOCK_SOURCES) -Wl,--no-as-needed -ldl -o $@

$(OUT)/driver/libenvfuzz-malloc.so: guest/libfuzzer/malloc.c $(DRIVER_INPUTS)
	@mkdir -p $(@D)
	$(CC) $(STOCK_FLAGS) -fno-builtin $< -ldl -o $@

$(OUT)/driver/driver.c: guest/libfuzzer/driver.c
	install -D -m 644 $< $@

$(OUT)/driver/%.bazel: ../bazel/%.bazel
	install -D -m 644 $< $@

$(OUT)/driver/%.sh: ../bazel/%.sh
	install -D $< $@
