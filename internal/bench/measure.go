package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// contender is one design under one load.
type contender struct {
	name    string
	clients int
	// start sets it up on an empty store. What it adds to the stack is undone after the run.
	start func(ctx context.Context, e *etcd, undo *stack) (cycle, error)
	// stretch makes its runs this many times as long. 0 is 1.
	stretch time.Duration
}

// cycle acquires and releases once, as one client.
type cycle func(ctx context.Context, client int) error

// stack undoes a set-up, last step first.
type stack []func() error

func (s *stack) push(undo func() error) { *s = append(*s, undo) }

func (s *stack) unwind() (err error) {
	for _, undo := range slices.Backward(*s) {
		err = errors.Join(err, undo())
	}
	*s = nil
	return err
}

// sample is one run.
type sample struct {
	perSecond float64
	median    time.Duration
	// byClient counts each client's cycles.
	byClient []int
}

func (b *bench) measure(ctx context.Context, c contender) (s sample, err error) {
	if err := b.etcd.wipe(ctx); err != nil {
		return s, err
	}
	var undo stack
	once, err := c.start(ctx, b.etcd, &undo)
	if err == nil {
		stretched := *b
		stretched.duration *= max(c.stretch, 1)
		s, err = stretched.drive(ctx, c.name, c.clients, once)
	}
	if err = errors.Join(err, undo.unwind()); err != nil {
		return s, fmt.Errorf("%s: %w", c.name, err)
	}
	return s, nil
}

// drive runs the clients in closed loops, and counts the cycles that end after a warm-up.
func (b *bench) drive(ctx context.Context, name string, clients int, once cycle) (sample, error) {
	runtime.GC()
	from := time.Now().Add(b.duration / 6)
	until := from.Add(b.duration)
	// A cycle that is under way may finish, so that a slot is not left held. A hopeless one may not.
	// A deadline would also travel to etcd, which could then fail a call a moment before ctx ends.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(time.Until(until)+3*time.Second, cancel).Stop()
	s, times := sample{byClient: make([]int, clients)}, make([][]time.Duration, clients)
	var failure atomic.Pointer[error]
	var loops sync.WaitGroup
	for client := range clients {
		loops.Go(func() {
			for start := time.Now(); start.Before(until) && failure.Load() == nil; {
				err := once(ctx, client)
				end := time.Now()
				if err != nil && ctx.Err() == nil || errors.Is(err, errExceeded) {
					failure.Store(&err)
				}
				if err == nil && end.After(from) && end.Before(until) {
					s.byClient[client]++
					times[client] = append(times[client], end.Sub(start))
				}
				start = end
			}
		})
	}
	loops.Wait()
	if err := failure.Load(); err != nil {
		return s, *err
	}
	all := slices.Concat(times...)
	if s.perSecond = float64(len(all)) / b.duration.Seconds(); len(all) > 0 {
		slices.Sort(all)
		s.median = all[len(all)/2]
	}
	fmt.Fprintf(b.progress, "%-28s %8.0f cycles/s, median %s\n", name, s.perSecond, s.median.Round(time.Microsecond))
	return s, nil
}

// spread runs a step for each number below n, from many goroutines.
func spread(n int, step func(i int) error) error {
	const goroutines = 256
	var next atomic.Int64
	var failure atomic.Pointer[error]
	var steps sync.WaitGroup
	for range goroutines {
		steps.Go(func() {
			for i := int(next.Add(1)) - 1; i < n && failure.Load() == nil; i = int(next.Add(1)) - 1 {
				if err := step(i); err != nil {
					failure.Store(&err)
				}
			}
		})
	}
	steps.Wait()
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}
