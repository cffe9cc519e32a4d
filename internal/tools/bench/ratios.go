package main

import (
	"errors"
	"fmt"
	"time"
)

// timer does a task once, and returns how long it took.
type timer func() (time.Duration, error)

// timeRatios times a task at a small size and at a large one in each round, and returns the large's times against the small's.
func (b *bench) timeRatios(task string, small, large timer) (ratios []float64, err error) {
	for range b.rounds {
		atSmall, first := small()
		atLarge, second := large()
		if err := errors.Join(first, second); err != nil {
			return nil, fmt.Errorf("%s: %w", task, err)
		}
		fmt.Fprintf(b.progress, "%s takes %s and %s\n", task, atSmall, atLarge)
		ratios = append(ratios, float64(atLarge)/float64(atSmall))
	}
	return ratios, nil
}
