package saga_test

import (
	"bytes"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/saga"
)

func TestALaunchIsNotStoredOnASlotThatChanged(t *testing.T) {
	t.Parallel()
	w, east := simple(t, nil)
	etcd := w.cluster.Etcd.Client(t)
	var stored atomic.Bool
	w.aroundTxns(func(txn *etcdserverpb.TxnRequest, reply *etcdserverpb.TxnResponse, send func() error) error {
		if !storesALaunch(txn) {
			return send()
		}
		_, err := etcd.Put(t.Context(), string(keys.Slot("ci", 0)), `{"state":"open","generation":1}`)
		assert.NoError(t, err)
		err = send()
		stored.CompareAndSwap(false, reply.GetSucceeded())
		return err
	})
	w.ask("ci", "job")
	w.await("the freeze", func() bool { return w.status("ci").FreezeReason == freeze.LedgerDrift })
	require.NoError(t, w.Close())
	require.False(t, stored.Load())
	require.Zero(t, east.count("launch"))
}

func TestALaunchIsNotSentUnlessItsReadbackShowsIt(t *testing.T) {
	t.Parallel()
	w, east := simple(t, nil)
	var contradicted atomic.Bool
	w.aroundTxns(func(_ *etcdserverpb.TxnRequest, reply *etcdserverpb.TxnResponse, send func() error) error {
		err := send()
		for _, response := range reply.GetResponses() {
			for _, kv := range response.GetResponseRange().GetKvs() {
				if bytes.Contains(kv.Value, []byte(`"step":"sending"`)) && !contradicted.Swap(true) {
					kv.Value = []byte("{}")
				}
			}
		}
		return err
	})
	id := w.ask("ci", "job")
	w.await("the readback", func() bool { return contradicted.Load() || east.count("launch") > 0 })
	require.True(t, contradicted.Load())
	w.await("the freeze", func() bool { return w.status("ci").Frozen })
	require.Equal(t, record.StepSending, w.stored(id).Step)
	require.Empty(t, east.sent("job"))
}

func TestAMoveThatTheTableLacksIsNotStored(t *testing.T) {
	t.Parallel()
	w, _ := simple(t, nil)
	id := w.ask("ci", "job")
	w.await("the start", func() bool { return started(w.info(id)) })
	running := w.stored(id)
	from, due := saga.ExpectedStep{Target: state.Target{ID: id}, Stamp: running.Stamp}, record.Launch{Saga: record.Saga{Stamp: record.NewCommitID()}}
	_, err := w.engine().Do(t.Context(), saga.Advance(from, record.Lease{Launch: &due}, nil))
	require.ErrorContains(t, err, `cannot go from "running" to "due"`)
	require.Equal(t, running, w.stored(id))
}
