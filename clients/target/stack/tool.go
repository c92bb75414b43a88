package stack

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

// A tool is a program that reads debug information: llvm-symbolizer or addr2line.
type tool struct {
	path string
	llvm bool
}

func findTool() *tool {
	names := []string{os.Getenv("ASAN_SYMBOLIZER_PATH"), "llvm-symbolizer"}
	for version := 40; version >= 10; version-- { // Debian's clang brings only the numbered name
		names = append(names, fmt.Sprintf("llvm-symbolizer-%d", version))
	}
	for _, name := range append(names, "addr2line") {
		if path, err := exec.LookPath(name); err == nil {
			return &tool{path: path, llvm: !strings.Contains(filepath.Base(name), "addr2line")}
		}
	}
	return nil
}

// A lineReader is a running tool. It serves one module, whose debug information it loads once.
type lineReader struct {
	llvm    bool
	cmd     *exec.Cmd
	queries io.Writer
	answers *bufio.Scanner
}

func (t *tool) start(module string) (*lineReader, error) {
	cmd := exec.Command(t.path, "--addresses", "--functions", "--inlines", "--exe="+module)
	if t.llvm {
		cmd = exec.Command(t.path, "--verbose", "--no-demangle", "--obj="+module)
	}
	cmd.Env = append(os.Environ(), "DEBUGINFOD_URLS=", "LLVM_SYMBOLIZER_OPTS=")
	// It must survive a Ctrl-C, after which a report is still due. It ends with its input.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	queries, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	r := &lineReader{llvm: t.llvm, cmd: cmd, queries: queries, answers: bufio.NewScanner(answers)}
	r.answers.Buffer(nil, 16<<20) // the names of nested templates are long
	return r, nil
}

// read returns the frames at an address, innermost first.
func (r *lineReader) read(address uint64) ([]Frame, error) {
	if r.llvm {
		return r.readLLVM(address)
	}
	return r.readBinutils(address)
}

// readLLVM reads, for each frame, a symbol and then indented fields. An empty line ends them.
func (r *lineReader) readLLVM(address uint64) ([]Frame, error) {
	if _, err := fmt.Fprintf(r.queries, "%#x\n", address); err != nil {
		return nil, err
	}
	var frames []Frame
	for r.answers.Scan() {
		line := r.answers.Text()
		if line == "" {
			return frames, nil
		}
		if line[0] != ' ' || len(frames) == 0 {
			frames = append(frames, Frame{Function: nameOfSymbol(known(line))})
			continue
		}
		frame := &frames[len(frames)-1]
		field, value, _ := strings.Cut(strings.TrimLeft(line, " "), ": ")
		switch field {
		case "Filename":
			frame.File = cleanPath(known(value))
		case "Function start line":
			frame.Start, _ = strconv.Atoi(value)
		case "Line":
			frame.Line, _ = strconv.Atoi(value)
			if frame.Line == 0 && frame.Start == 0 { // the name is from the symbol table
				frame.File = ""
			}
		}
	}
	return nil, cmp.Or(r.answers.Err(), io.ErrUnexpectedEOF)
}

var (
	addressLine = regexp.MustCompile(`^0x[0-9a-f]+$`)
	sourceLine  = regexp.MustCompile(`^(.*):([1-9]\d*)( \(discriminator \d+\))?$`)
)

// readBinutils reads the address, and then two lines for each frame. Nothing marks their
// end, so a second question follows, whose answer is known to be three lines long.
func (r *lineReader) readBinutils(address uint64) ([]Frame, error) {
	if _, err := fmt.Fprintf(r.queries, "%#x\n0xffffffffffffffff\n", address); err != nil {
		return nil, err
	}
	var lines []string
	for len(lines) < 4 || !addressLine.MatchString(lines[len(lines)-3]) {
		if !r.answers.Scan() {
			return nil, cmp.Or(r.answers.Err(), io.ErrUnexpectedEOF)
		}
		lines = append(lines, r.answers.Text())
	}
	var frames []Frame
	for i := 1; i+1 < len(lines)-3; i += 2 {
		frame := Frame{Function: nameOfSymbol(known(lines[i]))}
		if source := sourceLine.FindStringSubmatch(lines[i+1]); source != nil {
			frame.File = cleanPath(source[1])
			frame.Line, _ = strconv.Atoi(source[2])
		}
		frames = append(frames, frame)
	}
	return frames, nil
}

func (r *lineReader) close() {
	_ = r.cmd.Process.Kill()
	_ = r.cmd.Wait()
}

// known returns "" for the tools' way of saying that they do not know.
func known(answer string) string { return strings.TrimPrefix(answer, "??") }

func cleanPath(path string) string {
	if path == "" {
		return ""
	}
	return filepath.Clean(path)
}
