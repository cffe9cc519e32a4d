package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/leasehold-dev/leasehold/internal/util/enum"
	"github.com/leasehold-dev/leasehold/lease"
)

// choice is a flag that takes one of a list of words.
type choice[T ~string] struct {
	value   *T
	name    string
	choices []T
}

// addChoiceFlag adds a flag whose choices are checked, listed in the help and offered by a shell.
// Its default is what value holds.
func addChoiceFlag[T ~string](cmd *cobra.Command, value *T, name, short, usage string, choices []T) {
	cmd.Flags().VarP(choice[T]{value, name, choices}, name, short, usage+": "+enum.List(choices))
	completeChoices(cmd, name, choices)
}

func (c choice[T]) String() string { return string(*c.value) }
func (c choice[T]) Type() string   { return "string" }

func (c choice[T]) Set(text string) (err error) {
	*c.value, err = enum.Parse(c.name, text, c.choices)
	return err
}

// argsNamed checks positional arguments against their names. A name in brackets is optional.
func argsNamed(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) > len(names):
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
			return fmt.Errorf("%s is missing", names[len(args)])
		}
		return nil
	}
}

// completeChoices makes a shell offer a flag's fixed choices.
func completeChoices[T ~string](cmd *cobra.Command, flag string, choices []T) {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	// This fails only for a flag that does not exist or has its completion already.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

func namesOf[T ~string](texts []string) []T {
	var names []T
	for _, text := range texts {
		names = append(names, T(strings.TrimSpace(text)))
	}
	return names
}

// firstGiven returns the first of these flags that is on the command line, or "".
func firstGiven(cmd *cobra.Command, flags ...string) string {
	for _, flag := range flags {
		if cmd.Flags().Changed(flag) {
			return flag
		}
	}
	return ""
}

// adviseOnIDLikeAFlag says how to give a lease's id that starts with a hyphen, if args has one. New
// pools cannot have such a name, but an existing pool keeps it.
func adviseOnIDLikeAFlag(err error, cmd *cobra.Command, args []string) error {
	if !strings.Contains(cmd.Use, "ID") || slices.Contains(args, "--") {
		return err
	}
	for _, arg := range args {
		isFlag := cmd.Flags().Lookup(strings.TrimPrefix(arg, "--")) != nil
		if strings.HasPrefix(string(lease.ID(arg).Pool()), "-") && !isFlag {
			return withAdvice(err, "An id that starts with - goes last, after --: %s [flags] -- %s", cmd.CommandPath(), arg)
		}
	}
	return err
}

// onlyPool stands in for --pool when that was left out. found has the pools with a worker or a resource of some name, and
// has to have exactly one.
func onlyPool(found []lease.PoolName, kind, name string) (lease.PoolName, error) {
	switch len(found) {
	case 0:
		return "", &lease.Error{Kind: lease.ErrNotFound, Reason: lease.ReasonNotFound, Message: fmt.Sprintf("no pool has a %s %.128q", kind, name)}
	case 1:
		return found[0], nil
	}
	return "", usagef("pools %s each have a %s %s; choose one with --pool", enum.List(found), kind, name)
}
