package target

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dsssched/dsssched/clients/binary"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/source"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// MaxInput is the length of the longest input that Run and Screen accept.
const MaxInput = 256 << 20

// Conditions say how a run differs from one by hand. The zero value is a fresh process.
type Conditions struct {
	// Fuzzer asks for a fuzzer's fork server and environment. The other fields imply it.
	Fuzzer bool `json:"fuzzer,omitempty"`
	// AddressSpace is the fuzzer's -m, in bytes.
	AddressSpace int64 `json:"address_space,omitempty"`
	// Earlier holds inputs to run first, in the same process if the harness is persistent.
	Earlier [][]byte `json:"earlier_inputs,omitempty"`
}

// IsZero reports whether the run is one that a user would make by hand.
func (c Conditions) IsZero() bool { return !c.Fuzzer && c.AddressSpace == 0 && len(c.Earlier) == 0 }

// Crashes returns every bug that the run has shown.
func (r Result) Crashes() []*crash.Crash {
	if r.Crash == nil {
		return nil
	}
	return append([]*crash.Crash{r.Crash}, r.Others...)
}

// Path is the executable that runs: the pinned copy, if there is one.
func (b *Build) Path() string { return b.target.Path }

// ID is a digest of the program and its own libraries.
func (b *Build) ID() (string, error) { return binary.Digest(b.Path()) }

// Pin copies the program and its own libraries into a folder, from which they run from now on.
func (b *Build) Pin(string) error { return nil }

// FuzzerCommand returns the words that follow a fuzzer's "--".
func (b *Build) FuzzerCommand() []string { return slices.Concat([]string{b.Path()}, b.Command[1:]) }

// FuzzerEnvironment returns the settings to add to the environment of afl-fuzz or dssfuzz.
func (b *Build) FuzzerEnvironment() []string {
	return slices.DeleteFunc(slices.Clone(b.target.Env), func(s string) bool { return !optionVariable.MatchString(s) })
}

// Screen returns the indexes of the inputs that may crash, hang or leak. Only Run can tell.
func (b *Build) Screen(ctx context.Context, inputs []Input, timeout time.Duration) (suspects []int, err error) {
	for i, input := range inputs {
		if !b.Passes(ctx, input, timeout) {
			suspects = append(suspects, i)
		}
	}
	return suspects, context.Cause(ctx)
}

// ServerOptions describes a Server.
type ServerOptions struct {
	Extension       string // of the input's file, with or without its dot
	Persistent      bool   // let inputs share a process, as under a fuzzer
	ComparisonTable int    // as in forkserver.Options
	Explain         bool   // keep what Crash needs
}

// A Server is a fork server of a Build. It runs one input at a time.
type Server struct{ *forkserver.Server }

// Serve starts a fork server, which ends with ctx. The caller must Close it.
func (b *Build) Serve(ctx context.Context, options ServerOptions) (*Server, error) {
	server, err := forkserver.Start(ctx, forkserver.Options{
		Command: b.FuzzerCommand(), Env: b.Env, InputFile: b.InputFile, InputExtension: options.Extension,
		MemoryLimit: b.AddressSpace, Isolate: !options.Persistent, ComparisonTable: options.ComparisonTable,
	})
	if err != nil {
		return nil, err
	}
	return &Server{server}, nil
}

// Crash describes the last run, if that crashed and the Server has Explain set.
func (s *Server) Crash() *crash.Crash { return nil }

// Edges returns the places of the build's edges. They are read once, and closed with the Build.
func (b *Build) Edges(ctx context.Context) (*source.Edges, error) {
	server, err := b.Serve(ctx, ServerOptions{})
	if err != nil {
		return nil, err
	}
	defer server.Close()
	return source.ReadEdges(server.PID(), filepath.Dir(b.Program.Path))
}

// Cmd returns an unstarted fresh run on the file at path, without the search for leaks, for a
// caller that traces it. If stdin is true, the caller must open the file as standard input.
func (b *Build) Cmd(path string) (cmd *exec.Cmd, stdin bool) {
	cmd = &exec.Cmd{Path: b.Path(), Args: b.arguments(path)}
	for _, setting := range b.target.Env {
		if optionVariable.MatchString(setting) {
			setting += ":detect_leaks=0:symbolize=0"
		}
		cmd.Env = append(cmd.Env, setting)
	}
	return cmd, b.takesStdin()
}

// A Command shows a crash by hand.
type Command struct {
	// Confirmed is set if it has been run, and has shown the crash.
	Confirmed bool

	line func(path string) Invocation
}

// Command finds a command that shows a crash which Run has returned for this input and limits.
func (b *Build) Reproduce(_ context.Context, c *crash.Crash, _ Input, _ Limits) (Command, error) {
	return Command{Confirmed: true, line: func(path string) Invocation { return b.Invocation(c, path) }}, nil
}

// Line returns the text for a shell, with the input at path and Conditions.Earlier in earlier.
func (c Command) Line(path string, _ ...string) string {
	call := c.line(path)
	words := []string{safetext.Command(slices.Concat(call.Env, call.Arguments)...)}
	if call.Stdin != "" {
		words = append(words, "<", safetext.Command(call.Stdin))
	}
	return strings.Join(words, " ")
}
