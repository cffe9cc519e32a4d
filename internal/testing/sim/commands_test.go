package sim_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/testing/sim"
)

func TestEveryCommandIsSent(t *testing.T) {
	commands, err := sim.Commands("../../..")
	require.NoError(t, err)
	require.Subset(t, commands, []sim.CommandName{"state.Ask", "state.Renew", "saga.advance", "operator.switchConfig"}, "the search of the source")
	// Only that package can put the real operator into a schedule, so it has this same test for its own commands.
	commands = slices.DeleteFunc(commands, func(name sim.CommandName) bool { return strings.HasPrefix(string(name), "operator.") })
	require.NoError(t, sim.SendAll(commands, sim.Options{}))
}
