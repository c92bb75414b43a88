package source

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func run(t *testing.T, command ...string) []byte {
	t.Helper()
	testenv.Need(t, command[0])
	var complaints bytes.Buffer
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, &complaints)
	}
	return output
}

func compile(t *testing.T, command string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "program")
	run(t, append(strings.Fields(command), "-o", program)...)
	return program
}

func open(t *testing.T, path string, folders ...string) *Module {
	t.Helper()
	m, err := Open(path, folders...)
	testenv.Must(t, err)
	t.Cleanup(m.Close)
	return m
}

// marked returns the number of the line that ends in a comment.
func marked(t *testing.T, file, comment string) int {
	t.Helper()
	lines := strings.Split(testenv.ReadFiles(t, file)[0], "\n")
	return 1 + slices.IndexFunc(lines, func(line string) bool { return strings.HasSuffix(line, "// "+comment) })
}

func symbolNamed(t *testing.T, m *Module, name string) span[*symbol] {
	t.Helper()
	i := slices.IndexFunc(m.symbols, func(s span[*symbol]) bool { return strings.HasSuffix(s.value.plain(), name) })
	if i < 0 {
		t.Fatalf("no symbol %s", name)
	}
	return m.symbols[i]
}

func framesAt(t *testing.T, m *Module, address uint64) []Frame {
	t.Helper()
	frames, err := m.Frames(address)
	testenv.Must(t, err)
	return frames
}

// expectInlinedSide looks for the code of side within measure.
func expectInlinedSide(t *testing.T, m *Module, file string) {
	t.Helper()
	file, _ = filepath.Abs(file)
	measure := symbolNamed(t, m, "shapes::measure")
	for address := measure.low; address < measure.high; address++ {
		frames := framesAt(t, m, address)
		if len(frames) < 2 {
			continue
		}
		inner, outer := frames[len(frames)-2], frames[len(frames)-1]
		if !strings.HasSuffix(inner.Function, "side") || inner.Line != marked(t, file, "in side") {
			continue
		}
		if !inner.Inlined || inner.File != file || inner.Column == 0 ||
			(inner.Traits.Typed && inner.Start != marked(t, file, "side begins")) ||
			outer.Inlined || outer.File != file || outer.Line != marked(t, file, "calls side") ||
			!strings.HasSuffix(outer.Function, "shapes::measure") {
			t.Errorf("frames: %+v", frames)
		}
		return
	}
	t.Error("side is nowhere in measure")
}

// expectAsLLVM compares the places of every address in the user's functions with llvm-symbolizer's.
func expectAsLLVM(t *testing.T, m *Module) {
	t.Helper()
	command := []string{"llvm-symbolizer", "--output-style=JSON", "--obj=" + m.path}
	var addresses []uint64
	for _, name := range []string{"shapes::measure", "shapes::hidden", "xmalloc", "main"} {
		for s := symbolNamed(t, m, name); s.low < s.high; s.low++ {
			addresses, command = append(addresses, s.low), append(command, fmt.Sprintf("%#x", s.low))
		}
	}
	type place struct {
		FileName     string
		Line, Column int
	}
	var answers []struct{ Symbol []place }
	testenv.Must(t, json.Unmarshal(run(t, command...), &answers))
	for i, address := range addresses {
		var ours []place
		for _, f := range framesAt(t, m, address) {
			ours = append(ours, place{f.File, f.Line, f.Column})
		}
		if !slices.Equal(ours, answers[i].Symbol) {
			t.Fatalf("at %#x: %v, but llvm-symbolizer has %v", address, ours, answers[i].Symbol)
		}
	}
}

func TestFramesOfEachCompiler(t *testing.T) {
	for _, compiler := range []string{
		"clang++ -O2 -gdwarf-5", "clang++ -O0 -gdwarf-4 -no-pie", "clang++ -O1 -gline-tables-only",
		"clang++ -O1 -g -gz -ffunction-sections -Wl,--gc-sections",
		"g++ -O2 -gdwarf-5", "g++ -O1 -gdwarf-4 -shared -fPIC",
	} {
		t.Run(compiler, func(t *testing.T) {
			m := open(t, compile(t, compiler+" testdata/calls.cc"))
			expectInlinedSide(t, m, "testdata/calls.cc")
			expectAsLLVM(t, m)
			if name := framesAt(t, m, symbolNamed(t, m, "shapes::hidden").low)[0].Function; name != "shapes::hidden" {
				t.Errorf("a static function is called %q", name)
			}
		})
	}
	t.Run("rustc", func(t *testing.T) {
		expectInlinedSide(t, open(t, compile(t, "rustc -g -O testdata/calls.rs")), "testdata/calls.rs")
	})
}

// Build systems name a source by its whole path, from a folder that may share no part of it.
func TestSourceOutsideTheFolderOfTheBuild(t *testing.T) {
	source, err := filepath.Abs("testdata/calls.cc")
	testenv.Must(t, err)
	t.Chdir("/dev")
	for _, compiler := range []string{
		"clang++ -O2 -gdwarf-5", "clang++ -O2 -gdwarf-4", "clang++ -O2 -gdwarf-5 -fdebug-compilation-dir=.",
		"clang++ -O2 -gdwarf-5 -gsplit-dwarf=single -fsplit-dwarf-inlining", "g++ -O2 -gdwarf-5",
	} {
		t.Run(compiler, func(t *testing.T) {
			expectInlinedSide(t, open(t, compile(t, compiler+" "+source)), source)
		})
	}
}

func TestInlinedFunctionsHaveOneNameInAllBuilds(t *testing.T) {
	for _, compiler := range []string{"clang++ -O2 -g", "g++ -O2 -g", "g++ -O0 -g"} {
		names := map[string]bool{}
		testenv.Must(t, open(t, compile(t, compiler+" testdata/calls.cc")).EachRow(func(r Row) {
			for _, f := range r.Frames {
				names[f.Function] = true
			}
		}))
		for _, want := range []string{
			"shapes::(anonymous namespace)::corner", "count::{lambda}::operator()", "shapes::Box::side",
		} {
			if !names[want] {
				t.Errorf("%s: no %s among %v", compiler, want, names)
			}
		}
	}
}

func TestRuntimeFiles(t *testing.T) {
	for path, want := range map[string]bool{
		"/opt/sysroot/usr/include/stdlib.h":                       true,
		"/usr/lib/llvm-14/lib/clang/14.0.6/include/emmintrin.h":   true,
		"/usr/include/c++/12/bits/stl_vector.h":                   true,
		"sysdeps/x86/libc-start.c":                                true,
		"/rustc/5980/library/core/src/option.rs":                  true,
		"/home/u/.cargo/registry/src/index/afl-0.15.1/src/lib.rs": true,
		"/home/u/vendor/libfuzzer-sys/src/lib.rs":                 true,
		"/src/libfuzzer/FuzzerLoop.cpp":                           true,
		"/home/u/libfuzzer/harness.cpp":                           false,
		"/home/u/afl-2.52b/demo/t.c":                              false,
		"/home/u/library/core/src/t.c":                            false,
		"/home/u/sysdeps/linux/t.c":                               false,
		"/home/u/compiler-rt/t.c":                                 false,
		"/usr/include/stb/stb_image.h":                            false,
	} {
		if IsRuntimeFile(path) != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
}

func TestTraits(t *testing.T) {
	for _, compiler := range []string{"clang++ -O1 -g", "g++ -O1 -g", "clang++ -O1 -gline-tables-only"} {
		m := open(t, compile(t, compiler+" testdata/calls.cc"))
		for name, want := range map[string]Traits{
			"die":             {Typed: true, NoReturn: true, Parameters: true},
			"xmalloc":         {Typed: true, Parameters: true, ReturnsBytes: true, HandsOut: true},
			"fill":            {Typed: true, Parameters: true, HandsOut: true},
			"count":           {Typed: true},
			"shapes::measure": {Typed: true, Parameters: true},
		} {
			if strings.HasSuffix(compiler, "only") {
				want = Traits{NoReturn: want.NoReturn}
			}
			frames := framesAt(t, m, symbolNamed(t, m, name).low)
			if got := frames[len(frames)-1].Traits; got != want {
				t.Errorf("%s: %s has %+v, want %+v", compiler, name, got, want)
			}
		}
	}
}

func TestSplitDebugFile(t *testing.T) {
	for _, id := range []string{"sha1", "none"} {
		program := compile(t, "clang++ -O1 -g testdata/calls.cc -Wl,--build-id="+id)
		other := compile(t, "clang++ -O0 -g testdata/calls.cc -Wl,--build-id="+id)
		debug, elsewhere := program+".debug", t.TempDir()
		run(t, "objcopy", "--only-keep-debug", program, debug)
		run(t, "objcopy", "--strip-all", "--add-gnu-debuglink="+debug, program)
		m := open(t, program)
		expectInlinedSide(t, m, "testdata/calls.cc")

		moved := filepath.Join(elsewhere, filepath.Base(debug))
		if id := buildID(m.file); id != "" {
			moved = filepath.Join(elsewhere, ".build-id", id[:2], id[2:]+".debug")
			testenv.Must(t, os.MkdirAll(filepath.Dir(moved), 0o700))
		}
		testenv.Must(t, os.Rename(debug, moved))
		expectInlinedSide(t, open(t, program, elsewhere), "testdata/calls.cc")

		run(t, "objcopy", "--only-keep-debug", other, debug)
		if open(t, program).dwarf != nil {
			t.Errorf("with build id %s, the debug file of another build was taken", id)
		}
	}
}

func TestWithoutDebugInformationAFrameHasOnlyAName(t *testing.T) {
	m := open(t, compile(t, "clang++ -O1 testdata/calls.cc"))
	frames := framesAt(t, m, symbolNamed(t, m, "shapes::measure").low+1)
	if len(frames) != 1 || frames[0].Function != "shapes::measure" || frames[0].File != "" {
		t.Errorf("frames: %+v", frames)
	}
	if frames := framesAt(t, m, 1); frames != nil {
		t.Errorf("outside the code: %+v", frames)
	}
}

// useWhole calls all that reads a module.
func useWhole(path string) error {
	m, err := Open(path)
	if err != nil {
		return err
	}
	defer m.Close()
	for _, s := range m.symbols {
		if _, err := m.Frames(s.low + (s.high-s.low)/2); err != nil {
			return err
		}
	}
	if _, err := m.Blocks(); err != nil {
		return err
	}
	if _, err := m.Exports(); err != nil {
		return err
	}
	return m.EachRow(func(Row) {})
}

func TestDamagedFileGivesAnError(t *testing.T) {
	program := compile(t, "clang++ -O1 -g testdata/calls.cc")
	whole, err := os.ReadFile(program)
	testenv.Must(t, err)
	file, err := elf.NewFile(bytes.NewReader(whole))
	testenv.Must(t, err)
	random := rand.New(rand.NewPCG(1, 2))
	refused := 0
	for trial := range 300 {
		damaged := slices.Clone(whole)
		from, size := 0, len(whole)
		if s := file.Sections[trial%len(file.Sections)]; s.Type != elf.SHT_NOBITS && s.Size > 0 {
			from, size = int(s.Offset), int(s.Size)
		}
		for range 1 + random.IntN(20) {
			damaged[from+random.IntN(size)] = []byte{0, 0xff, byte(random.Uint32())}[random.IntN(3)]
		}
		if trial%50 == 0 {
			damaged = damaged[:random.IntN(len(damaged))]
		}
		testenv.Must(t, os.WriteFile(program, damaged, 0o600))
		if err := useWhole(program); err != nil {
			refused++
			testenv.ExpectText(t, err.Error(), program)
		}
	}
	if refused < 10 {
		t.Errorf("only %d damaged files were refused", refused)
	}
}

func TestNames(t *testing.T) {
	for symbol, want := range map[string]string{
		"_ZZ4mainENK3$_0clEi":                          "main::{lambda}::operator()",
		"_ZZNK3Box4sideEvENKUliE0_clEi":                "Box::side::{lambda}::operator()",
		"parse.isra.0":                                 "parse",
		"_ZN6shapes7measureIiEET_RKNS_3BoxES1_":        "shapes::measure",
		"_ZN12_GLOBAL__N_14stepEv.cold":                "(anonymous namespace)::step",
		"_ZN3BoxlsEi":                                  "Box::operator<<",
		"_ZN4name3getB5cxx11Ev":                        "name::get",
		"_ZN5calls6shapes7measure17h0123456789abcdefE": "calls::shapes::measure",
	} {
		if got := NameOfSymbol(symbol); got != want {
			t.Errorf("%s is called %q, want %q", symbol, got, want)
		}
	}
}
