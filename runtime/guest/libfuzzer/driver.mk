# Builds the driver for libFuzzer harnesses, and the host for those that are shared objects.
# Beside its source go the files that make the folder a Bazel module.

# Unlike the runtime, these are ordinary parts of the user's program.
DRIVER_FLAGS := -std=gnu11 -O2 -g -Wall -Wextra $(WERROR) -fPIC -U_FORTIFY_SOURCE
DRIVER_FILES := driver.c BUILD.bazel MODULE.bazel launcher.sh

all: $(addprefix $(OUT)/driver/,libenvfuzz-driver.a envfuzz-host $(DRIVER_FILES))

$(OBJECTS)/hosted/%.o: guest/libfuzzer/%.c guest/libfuzzer/driver.mk
	@mkdir -p $(@D)
	$(CC) $(DRIVER_FLAGS) -c $< -o $@

$(OUT)/driver/libenvfuzz-driver.a: $(OBJECTS)/hosted/driver.o
	@mkdir -p $(@D)
	$(AR) rcs $@ $^

$(OUT)/driver/envfuzz-host: $(OBJECTS)/hosted/driver.o $(OBJECTS)/hosted/host.o
	@mkdir -p $(@D)
	$(CC) -rdynamic $^ -pthread -ldl -o $@

$(OUT)/driver/driver.c: guest/libfuzzer/driver.c
	install -D -m 644 $< $@

$(OUT)/driver/%.bazel: ../bazel/%.bazel
	install -D -m 644 $< $@

$(OUT)/driver/%.sh: ../bazel/%.sh
	install -D $< $@
