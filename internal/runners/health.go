package runners

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"

	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/util/clip"
	"github.com/leasehold-dev/leasehold/internal/util/printable"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	// failuresBeforeBackoff is how many runners in a row have to fail without a job before their set backs off.
	failuresBeforeBackoff = 3
	// maxErrorBytes leaves room for the words around an error in a note.
	maxErrorBytes = lease.MaxNoteBytes - 256
)

// health is what goes wrong for a listener now.
type health struct {
	// hearing says that the source has reported since it last failed.
	hearing bool
	// listenError is that failure, and deafSince when the first of a row came.
	listenError error
	deafSince   time.Time
	// askError, registerError and removeError are nil unless such a call is wanted, and failed when it was last made.
	askError, registerError, removeError error
	// lastFailure is when a runner last failed without a job, or this listener began.
	lastFailure time.Time
}

func (h *health) noteListenError(err error, now time.Time) {
	if h.listenError == nil {
		h.deafSince = now
	}
	h.hearing, h.listenError = false, fmt.Errorf("listening: %w", err)
}

func (h *health) noteHeard() { h.hearing, h.listenError = true, nil }

// deafFor returns how long the source has been failing, or 0.
func (h *health) deafFor(now time.Time) time.Duration {
	if h.listenError == nil {
		return 0
	}
	return now.Sub(h.deafSince)
}

// backsOff reports whether so many of a set's runners have failed in a row that it tries only one at a time.
func backsOff(set record.RunnerSet) bool { return set.Failures >= failuresBeforeBackoff }

// backoffEnds returns the time before which no runner is asked for, because of those that failed.
func (l *listener) backoffEnds() time.Time {
	if !backsOff(l.record) {
		return time.Time{}
	}
	return l.health.lastFailure.Add(state.Backoff(l.policy, l.record.Failures-failuresBeforeBackoff+1))
}

// store writes the set's record, if that has changed or there is a note. A change in the set's health leaves an event.
func (l *listener) store(ctx context.Context, note string) error {
	l.recordError()
	note = cmp.Or(note, l.healthNote())
	if note == "" && reflect.DeepEqual(l.record, l.stored) {
		return nil
	}
	if _, err := l.engine.Do(ctx, &state.PutRunnerSet{Listener: l.fence, Record: l.record, Note: note}); err != nil {
		return err
	}
	if note != "" {
		level := zap.InfoLevel
		if l.record.Error != "" || backsOff(l.record) {
			level = zap.WarnLevel
		}
		l.log.Log(level, note)
	}
	l.stored = l.record
	return nil
}

// recordError puts the gravest error into the record. An earlier listener's stays until this one knows better.
func (l *listener) recordError() {
	h := &l.health
	err := cmp.Or(h.listenError, h.registerError, h.removeError, h.askError)
	switch {
	case err != nil:
		l.record.Error = clip.Text(printable.Escape(err.Error()), maxErrorBytes)
		l.record.ErrorSince = cmp.Or(l.record.ErrorSince, l.clock.Now().UTC().Truncate(time.Second))
	case h.hearing:
		l.record.Error, l.record.ErrorSince = "", time.Time{}
	}
}

// healthNote says how the set's health differs from what is stored, or is empty.
func (l *listener) healthNote() string {
	set := "runner set " + string(l.record.Config.Name)
	backsOffNow, backedOff := backsOff(l.record), backsOff(l.stored)
	switch {
	case l.record.Error != "" && l.stored.Error == "":
		return set + " is failing: " + l.record.Error
	case backsOffNow && !backedOff:
		return fmt.Sprintf("%s backs off, because %d runners in a row failed without taking a job", set, l.record.Failures)
	case backedOff && !backsOffNow, l.record.Error == "" && l.stored.Error != "":
		return set + " works again"
	default:
		return ""
	}
}
