package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/clients/internal/aflfuzz"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

func newAFLCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "afl",
		Short: "Attach AFL and AFL++",
		Example: `  dsssched afl plugin
  dsssched afl patch ~/src/AFLplusplus`,
		// Without these two, cobra answers a mistyped subcommand with help and exit status 0.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newPluginCommand(), newPatchCommand())
	return cmd
}

func newPluginCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "plugin",
		Short:   "Print the path of the AFL++ plug-in, compiling it on first use",
		Example: "  AFL_CUSTOM_MUTATOR_LIBRARY=$(dsssched afl plugin) afl-fuzz -i seeds -o out -- ./target",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			path, err := aflfuzz.Plugin()
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), path)
			return err
		},
	}
}

func newPatchCommand() *cobra.Command {
	var revert bool
	cmd := &cobra.Command{
		Use:   "patch DIR",
		Short: "Patch the source of AFL 2.57b, AFL++ 4.04c or AFL++ v4.21c",
		Example: `  dsssched afl patch ~/src/AFLplusplus && make -C ~/src/AFLplusplus
  dsssched afl patch --revert ~/src/AFLplusplus`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			action, changed, unchanged := aflfuzz.Patch, "is patched; run make there", "was already patched"
			if revert {
				action, changed, unchanged = aflfuzz.Revert, "is restored; run make there", "was not patched"
			}
			change, err := action(args[0])
			if err != nil {
				return err
			}
			if !change.Changed {
				changed = unchanged
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s in %s %s\n", change.Version, safetext.Message(args[0]), changed)
			return err
		},
	}
	cmd.Flags().BoolVar(&revert, "revert", false, "take the patch out again")
	return cmd
}
