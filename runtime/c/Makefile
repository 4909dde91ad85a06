# On the board: make. Elsewhere: make CC=aarch64-linux-gnu-gcc (or arm-linux-gnueabihf-gcc).
CFLAGS ?= -O2 -Wall -Wextra
# Fused multiply-adds would round differently from the compiler's reference.
override CFLAGS += -std=c11 -ffp-contract=off

objects = benchmark.o bundle.o engine.o host.o linux.o model.o normalize.o program.o

voxsmith-board: board_tool.o libvoxsmith.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lm

libvoxsmith.a: $(objects)
	$(AR) rcs $@ $^

$(objects) board_tool.o: $(wildcard *.h)

.PHONY: clean
clean:
	$(RM) *.o libvoxsmith.a voxsmith-board
