package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// writeHarness writes a tree of functions. An input takes 16 ways down from the root, and its bytes
// decide the conditions on the way. One condition in ten needs a constant that no input has.
func writeHarness(folder string, edges, inputs int) error {
	const conditions, edgesOfFunction, children = 10, 26, 4
	random := rand.New(rand.NewPCG(1, 1))
	functions := edges / edgesOfFunction
	var text bytes.Buffer
	text.WriteString("#include <stddef.h>\n#include <stdint.h>\nstatic volatile unsigned sum;\n")
	for f := functions - 1; f >= 0; f-- {
		fmt.Fprintf(&text, "void f%d(const uint8_t *p) {\n", f)
		for range conditions - 1 {
			fmt.Fprintf(&text, "  if (p[%d] > %d)\n    sum += %d;\n",
				random.IntN(32), random.IntN(256), random.IntN(1000))
		}
		text.WriteString("  if (p[1] == 1 && p[2] == 2 && p[3] == 3)\n    sum = 0;\n")
		fmt.Fprintf(&text, "  switch (p[0] %% %d) {\n", children)
		for i := range children {
			if child := children*f + 1 + i; child < functions {
				fmt.Fprintf(&text, "  case %d:\n    f%d(p + 1);\n    break;\n", i, child)
			}
		}
		text.WriteString("  }\n}\n")
	}
	text.WriteString("int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {\n" +
		"  for (size_t i = 0; i < 16 && 8 * i + 64 <= size; i++)\n    f0(data + 8 * i);\n  return 0;\n}\n")
	if err := os.MkdirAll(filepath.Join(folder, "inputs"), 0o777); err != nil {
		return err
	}
	for i := range inputs {
		input := make([]byte, 192+random.IntN(64))
		for j := range input {
			input[j] = byte(random.Uint32())
		}
		if err := os.WriteFile(filepath.Join(folder, "inputs", fmt.Sprint(i)), input, 0o666); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(folder, "harness.c"), text.Bytes(), 0o666)
}
