package faults

import (
	"context"
	"errors"
	"flag"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/operator"
)

// formats are the formats that the store has in a run, in order.
var formats = []record.Format{record.Format1, record.Format2}

func init() {
	flag.Func("format", "the store's format: 1, 2, or upgrade, which goes from 1 to 2 after a third of the faults (the default)", func(value string) error {
		chosen, known := map[string][]record.Format{
			"1": {record.Format1}, "2": {record.Format2}, "upgrade": {record.Format1, record.Format2},
		}[value]
		if !known {
			return errors.New("it has to be 1, 2 or upgrade")
		}
		formats = chosen
		return nil
	})
}

// playAcrossUpgrade raises the store's format while a round's faults strike. It repeats that until it is acknowledged.
func (s *suite) playAcrossUpgrade(r round) {
	var upgrading sync.WaitGroup
	defer upgrading.Wait()
	upgrading.Go(func() {
		time.Sleep(150 * time.Millisecond) // By then the round has begun to inject its faults.
		assert.NoError(s.t, retry(s.t.Context(), 2*time.Second, func(ctx context.Context) error {
			_, err := s.operator.Upgrade(ctx, operator.UpgradeOptions{})
			return err
		}), "upgrading")
		s.useFormat2()
	})
	s.play(r)
}
