package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/leasehold-dev/leasehold/internal/cli/render"
	"github.com/leasehold-dev/leasehold/internal/util/parse"
)

// timeValue is a flag that takes what [parse.Time] does. A duration is counted back once, so all pages of a list agree.
type timeValue struct{ value *time.Time }

func addTimeFlag(cmd *cobra.Command, value *time.Time, name, usage string) {
	cmd.Flags().Var(timeValue{value}, name, usage+": a date or a timestamp, in UTC unless it has a zone, or a duration ago")
}

func (t timeValue) String() string { return render.Timestamp(*t.value) }
func (t timeValue) Type() string   { return "time" }

func (t timeValue) Set(text string) (err error) {
	*t.value, err = parse.Time(text, time.Now())
	return err
}
