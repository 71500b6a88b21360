# Builds the program that loads a custom mutator.

all: $(OUT)/envfuzz-mutator

$(OUT)/envfuzz-mutator: guest/mutator/host.c include/layout/mutator.h
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -O2 -g -Wall -Wextra $(WERROR) -I. $< -ldl -o $@
