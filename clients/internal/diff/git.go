package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/dsssched/dsssched/shmproto/safetext"
)

// fromGit compares the working tree with the commit at which it branched from a revision, as a pull
// request does. What the revision has gained since then is no part of the change.
func fromGit(ctx context.Context, revision string) (*Change, error) {
	name := safetext.Terminal(revision)
	root, err := git(ctx, "", "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, fmt.Errorf("%s is no patch file, and git cannot look for such a revision: %w", name, err)
	}
	commit, err := git(ctx, root, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
	if err != nil {
		return nil, fmt.Errorf("%s is neither a patch file nor one revision in %s; "+
			"a shallow clone needs to fetch it first, as with fetch-depth: 0 on GitHub", name, safetext.Terminal(root))
	}
	ancestor, _ := git(ctx, root, "merge-base", commit, "HEAD") // a shallow clone may hold none

	// The options undo whatever the user's configuration would change.
	patch, err := git(ctx, root, "diff", "--no-color", "--no-ext-diff", "--no-textconv", "--no-relative",
		"--find-renames", "--src-prefix=a/", "--dst-prefix=b/", "--submodule=diff", "--unified=3",
		cmp.Or(ancestor, commit), "--")
	if err != nil {
		return nil, fmt.Errorf("comparing with %s: %w", name, err)
	}
	change := &Change{Base: revision, Root: root}
	if err := change.parse([]byte(patch + "\n")); err != nil {
		return nil, fmt.Errorf("reading git's diff with %s: %s", name, safetext.Line(err.Error()))
	}
	for i := range change.Files {
		change.Files[i].Path = strings.TrimPrefix(change.Files[i].Path, "b/")
	}
	untracked, err := git(ctx, root, "ls-files", "--others", "--exclude-standard", "-z")
	if err != nil {
		return nil, fmt.Errorf("comparing with %s: %w", name, err)
	}
	change.Untracked = strings.FieldsFunc(untracked, func(r rune) bool { return r == 0 })
	return change, nil
}

// git returns the output without its last line break, or git's own words as the error.
func git(ctx context.Context, folder string, arguments ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", arguments...)
	cmd.Dir = folder
	output, err := cmd.Output()
	if failed, ran := errors.AsType[*exec.ExitError](err); ran && len(failed.Stderr) > 0 {
		err = errors.New(safetext.Message(strings.TrimSpace(string(failed.Stderr))))
	}
	return strings.TrimSuffix(string(output), "\n"), err
}
