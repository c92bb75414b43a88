package dss

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/dsssched/dsssched/clients/binary"
	"github.com/dsssched/dsssched/shmproto"
)

// resolveGroup fills in what tells the daemon which fuzzers work together.
func (o *Options) resolveGroup() (err error) {
	o.Group = cmp.Or(o.Group, os.Getenv("DSSSCHED_GROUP"))
	if o.Output != "" {
		if o.Output, err = filepath.Abs(o.Output); err != nil {
			return fmt.Errorf("dss: %w; give Options.Output as an absolute path", err)
		}
		if resolved, err := filepath.EvalSymlinks(o.Output); err == nil { // as the C client does
			o.Output = resolved
		}
	}
	if max(len(o.Group), len(o.Output)) > shmproto.MaxText {
		return fmt.Errorf("dss: the group and the output folder's path may have at most %d bytes", shmproto.MaxText)
	}
	return nil
}

// resolveBuild fills in the campaign's name as Options describes.
func (o *Options) resolveBuild() (err error) {
	if o.Target == "" {
		if o.Target, err = os.Executable(); err != nil {
			return fmt.Errorf("dss: %w; set Options.Target", err)
		}
	}
	if max(len(o.Target), len(o.Name)) > shmproto.MaxText {
		return fmt.Errorf("dss: Options.Target and Options.Name may have at most %d bytes", shmproto.MaxText)
	}
	o.Build = cmp.Or(o.Build, os.Getenv("DSSSCHED_BUILD"))
	if o.Build != "" {
		return shmproto.CheckBuild(o.Build)
	}
	if o.Build, err = digestProgram(o.Target); err != nil {
		return fmt.Errorf("dss: cannot tell which build the target is: %w; correct its path or set DSSSCHED_BUILD", err)
	}
	return nil
}

func digestProgram(path string) (string, error) {
	if found, err := exec.LookPath(path); err == nil {
		path = found
	}
	return binary.Digest(path)
}
