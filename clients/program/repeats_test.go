package program

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestNoteRepeats(t *testing.T) {
	for _, c := range []struct{ line, named, operands string }{
		{"-o a --output b --output=c", "--output", ""},
		{"-oa -o a", "", ""},
		{"-i a -i b -o c", "", ""},
		{"--json --json=false -o a -o b", "--json --output", ""},
		{"-o a -- target -o b", "", "target -o b"},
		{"-o a fuzzer -o b", "", "fuzzer -o b"},
	} {
		args := strings.Fields("work " + c.line)
		var operands []string
		root := &cobra.Command{
			Use:              "tool",
			PersistentPreRun: func(cmd *cobra.Command, _ []string) { NoteRepeats(cmd, args) },
		}
		work := &cobra.Command{Use: "work", Run: func(cmd *cobra.Command, _ []string) { operands = cmd.Flags().Args() }}
		work.Flags().SetInterspersed(false)
		work.Flags().StringP("output", "o", "", "")
		work.Flags().Bool("json", false, "")
		inputs := work.Flags().StringArrayP("inputs", "i", nil, "")
		var notes strings.Builder
		root.AddCommand(work)
		root.SetErr(&notes)
		root.SetArgs(args)
		testenv.Must(t, root.Execute())

		named := regexp.MustCompile(`--\w+`).FindAllString(notes.String(), -1)
		if !slices.Equal(named, strings.Fields(c.named)) ||
			strings.Join(operands, " ") != c.operands || len(*inputs) > 2 {
			t.Errorf("%s: noted %q, with the operands %q and inputs %q", c.line, notes.String(), operands, *inputs)
		}
	}
}
