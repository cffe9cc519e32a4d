package cli

import (
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/leasehold-dev/leasehold/internal/runbook"
)

func newRunbookCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "runbook [SECTION]",
		Short: "Print the runbook, or its section on one freeze, alert or code",
		Long: `Print the runbook, as Markdown. It needs neither a server nor etcd. A section is named by its heading,
such as a freeze's reason, an alert or an error code, or by the target of a link to it.`,
		Example: `  leasehold runbook | less
  leasehold runbook receipt_invalid
  leasehold runbook open-the-pool`,
		Args: argsNamed("[SECTION]"),
		RunE: printRunbook,
	}
}

func printRunbook(cmd *cobra.Command, args []string) error {
	text := runbook.Markdown()
	if len(args) > 0 {
		text = sectionOf(text, args[0])
	}
	if text == "" {
		return withAdvice(usagef("the runbook has no section %.64q", args[0]), "'leasehold runbook' prints all of it.")
	}
	_, err := io.WriteString(cmd.OutOrStdout(), text)
	return err
}

// sectionOf returns the section with that heading, and those below it. It returns "" if there is none.
func sectionOf(markdown, name string) string {
	var section strings.Builder
	depth := 0 // That of the section's heading, once it is found.
	for line := range strings.Lines(markdown) {
		title := strings.TrimLeft(line, "#")
		level := len(line) - len(title)
		switch {
		case level > 0 && level <= depth:
			return section.String()
		case level > 0 && depth == 0 && anchorOf(title) == anchorOf(name):
			depth = level
		}
		if depth > 0 {
			section.WriteString(line)
		}
	}
	return section.String()
}

func anchorOf(title string) string {
	return strings.Join(strings.Fields(strings.ToLower(strings.TrimPrefix(title, "#"))), "-")
}
