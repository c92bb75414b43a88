package program

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// NoteRepeats warns of each flag that was given several values but holds only one.
// It is no error, since scripts put an override after their defaults. It does not
// show the values, which may hold a password. Call it once cmd has parsed
// commandLine, which is the program's arguments without its name.
func NoteRepeats(cmd *cobra.Command, commandLine []string) {
	found, args, err := cmd.Root().Find(commandLine)
	if err != nil || found != cmd || cmd.DisableFlagParsing {
		return
	}
	last := map[string]string{}
	noted := map[string]bool{}
	// A copy parses by the same rules, and leaves the command's own arguments alone.
	flags := *cmd.Flags()
	_ = flags.ParseAll(args, func(flag *pflag.Flag, value string) error { // they have parsed once already
		earlier, repeated := last[flag.Name]
		last[flag.Name] = value
		if repeated && earlier != value && !noted[flag.Name] && !accumulates(flag.Value) {
			noted[flag.Name] = true
			fmt.Fprintf(cmd.ErrOrStderr(),
				"%s: --%s is given more than once; only its last value counts, and the others are ignored\n",
				cmd.Root().Name(), flag.Name)
		}
		return nil
	})
}

func accumulates(value pflag.Value) bool {
	_, isList := value.(pflag.SliceValue)
	return isList || value.Type() == "count"
}
