package forkserver

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dsssched/dsssched/clients/internal/guardian"
	"github.com/dsssched/dsssched/clients/internal/libfuzzer"
)

// Start launches the target and waits for its fork server. The context bounds
// only the start. The caller must Close the result.
func Start(ctx context.Context, options Options) (*Server, error) {
	target, err := Inspect(options)
	if err != nil {
		return nil, err
	}
	if err := target.checkRunnable(options); err != nil {
		return nil, err
	}
	s := &Server{target: target, options: options}
	if err := s.start(ctx, options); err != nil {
		s.Close()
		if options.Batches && target.needsBatchLibrary() && ctx.Err() == nil { // which its libc may not load
			options.Batches = false
			return Start(ctx, options)
		}
		return nil, err
	}
	return s, nil
}

// Restart replaces a fork server that has ended, as one does whose Run returns ErrEnded. Slices
// from Map and ComparisonTable become invalid. If it fails, the Server is closed.
func (s *Server) Restart(ctx context.Context) error {
	mapSize := s.features.mapSize
	s.Close()
	fresh, err := Start(ctx, s.options)
	if err != nil {
		return err
	}
	if fresh.features.mapSize != mapSize {
		fresh.Close()
		return fmt.Errorf("target %s was rebuilt while it ran; start again to use the new build", s.Path())
	}
	*s = *fresh
	return nil
}

// EndWith ends the target's processes when ctx is done, so that a Run under way fails. It holds
// until Close, Restart or the next call, and returns false if an earlier context has struck.
func (s *Server) EndWith(ctx context.Context) bool {
	if s.process == nil || (s.unbind != nil && !s.unbind()) {
		return false
	}
	s.unbind = context.AfterFunc(ctx, s.process.kill)
	return true
}

func (s *Server) start(ctx context.Context, options Options) error {
	job, err := s.prepare(options)
	if err != nil {
		return err
	}
	timeout := cmp.Or(s.target.startTimeout, options.StartTimeout, defaultStartTimeout)
	s.features, err = s.launch(ctx, s.withModes(job), timeout)
	if err != nil {
		return err
	}
	if s.mailbox().hasThreads != 0 {
		s.process.end()
		s.features.initialisesEachChild = true
		job.Env = append(job.Env, libfuzzer.InitialiseEachChild)
		if _, err := s.launch(ctx, s.withModes(job), timeout); err != nil {
			return err
		}
	}
	if err := s.process.limitMemory(options.MemoryLimit); err != nil {
		return err
	}
	// Even then the target's own fork server is started once, as only it can tell the map's size.
	if s.target.noForkServer {
		s.process.end()
		s.features.sharedInput = false
		job.ExecEachRun = true
		if _, err := s.launch(ctx, job, timeout); err != nil {
			return err
		}
	}
	s.watchdog = newWatchdog(s.process, s.target.KillSignal)
	if s.features.takesTurns {
		s.turns = newTurns(s.coverage, &s.mailbox().batch)
		s.watchdog.turn = s.turns.word
	}
	return nil
}

// prepare creates the input file and the shared memory, and returns a job that names them.
func (s *Server) prepare(options Options) (job guardian.Job, err error) {
	t := s.target
	s.file, err = newInputFile(t, options)
	if err != nil {
		return job, err
	}
	setsMapSize := func(setting string) bool { return strings.HasPrefix(setting, "AFL_MAP_SIZE=") }
	job = guardian.Job{
		Path:     t.Path,
		Args:     t.Arguments(s.file.path),
		Env:      slices.DeleteFunc(slices.Clone(t.Env), setsMapSize),
		Stdin:    s.file.stdin,
		Output:   options.Output,
		Settings: guardian.Settings{MemoryLimit: options.MemoryLimit, AllowCores: t.allowCores, Litter: s.file.tempDir},
	}
	if t.IsLibFuzzer() {
		if job.Args, job.Env, err = libfuzzer.Serving(job.Args, job.Env, t.Flags); err != nil {
			return job, err
		}
		job.Env = compact(job.Env)
	}
	if options.Batches && t.needsBatchLibrary() {
		job.Env = withBatchLibrary(job.Env)
	}
	if job.Output == nil && t.showOutput {
		job.Output = os.Stderr
	}
	job.Env = append(job.Env, "AFL_MAP_SIZE="+strconv.Itoa(maxMapSize))
	for _, segment := range []struct {
		variable string
		memory   *[]byte
		size     int
	}{
		{"__AFL_SHM_ID", &s.coverage, turnOffset + wordSize},
		{"__AFL_SHM_FUZZ_ID", &s.sharedInput, mailboxSize},
		{"__AFL_CMPLOG_SHM_ID", &s.comparisons, options.ComparisonTable},
	} {
		if segment.size <= 0 {
			continue
		}
		memory, id, err := newSegment(segment.size)
		if err != nil {
			return job, err
		}
		*segment.memory = memory
		job.Env = append(job.Env, segment.variable+"="+strconv.Itoa(id))
	}
	return job, nil
}

// withModes adds the variables that turn on what the target's fork server can do.
func (s *Server) withModes(job guardian.Job) guardian.Job {
	job.Env = slices.Clone(job.Env)
	if s.target.Persistent {
		job.Env = append(job.Env, "__AFL_PERSISTENT=1")
	}
	if s.target.UsesFutex {
		job.Env = append(job.Env, syncVariable+"="+strconv.Itoa(turnOffset))
	}
	if s.target.Deferred {
		job.Env = append(job.Env, "__AFL_DEFER_FORKSRV=1")
	}
	return job
}

// launch starts the job as s.process and hears its handshake.
func (s *Server) launch(ctx context.Context, job guardian.Job, timeout time.Duration) (features, error) {
	p, err := startProcess(job)
	if err != nil {
		return features{}, err
	}
	s.process = p
	stop := context.AfterFunc(ctx, p.kill)
	announced, err := handshake(p.pipes, s.target.silentMap, time.Now().Add(timeout))
	if !stop() {
		return features{}, ctx.Err()
	}
	if err != nil {
		return features{}, s.explainStart(ctx, err, job, timeout)
	}
	return announced, nil
}
